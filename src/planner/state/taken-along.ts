import type { Assignment } from '../../crd/assignment.ts';
import { instanceHealth } from '../../crd/health.ts';
import type { AssignmentView } from './assignment-view.ts';

/**
 * The Assignments that another's restart takes down. Their own reports come late, or show nothing of a quick restart,
 * so until that restart is over they cannot be relied on whatever they say.
 */
export class TakenAlong {
  /** By the name of the Assignment that is being restarted. */
  readonly #underway = new Map<string, readonly AssignmentView[]>();
  readonly #backAt = new Map<string, number>();

  add(cause: string, views: readonly AssignmentView[]): void {
    this.#underway.set(cause, [...(this.#underway.get(cause) ?? []), ...views]);
    for (const { name } of views) this.#backAt.set(name, Infinity);
  }

  /** When the last such restart of this Assignment was over. Infinity while it lasts. */
  backAt(name: string): number | undefined {
    return this.#backAt.get(name);
  }

  /** Takes in an Assignment from the store, and returns those that it no longer holds down. */
  observe(name: string, assignment: Assignment | undefined, now: number): readonly AssignmentView[] {
    if (!assignment) this.#backAt.delete(name);
    const views = this.#underway.get(name);
    if (!views) return [];
    const health = assignment && instanceHealth(assignment, assignment.status?.bootID);
    if (health?.state === 'Stopping' || (health?.state === 'Pending' && !health.converged)) return [];
    this.#underway.delete(name);
    for (const view of views) if (this.#backAt.has(view.name)) this.#backAt.set(view.name, now);
    return views;
  }
}
