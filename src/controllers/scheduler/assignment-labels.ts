import type { AssignmentSpec } from '../../crd/assignment.ts';
import { sameJson, sha256 } from '../../crd/json.ts';
import { GROUP } from '../../crd/resource.ts';
import type { ClusterState } from '../../planner/state/cluster-state.ts';
import type { Caches } from '../../runtime/caches.ts';
import type { Term } from '../../runtime/leader-election.ts';

/** By these, tools find what they have applied, and would prune an Assignment as left over. */
const TRACKING =
  /^(applyset\.kubernetes\.io\/|argocd\.argoproj\.io\/|(kustomize|helm)\.toolkit\.fluxcd\.io\/|app\.kubernetes\.io\/(instance|managed-by)$)/;

const VALUE_LENGTH = 63;
const AT_ONCE = 200;
/** A new leader looks at every Assignment, and must not do so in one go. */
const COMPARED_AT_ONCE = 10_000;

export function labelsOf({ units }: ClusterState, { unit, machine }: AssignmentSpec): Record<string, string> {
  const inherited = Object.entries(units.get(unit)?.object.metadata.labels ?? {}).filter(
    ([key]) => !TRACKING.test(key),
  );
  return {
    ...Object.fromEntries(inherited),
    [`${GROUP}/unit`]: labelValue(unit),
    [`${GROUP}/machine`]: labelValue(machine),
  };
}

function labelValue(name: string): string {
  return name.length <= VALUE_LENGTH ? name : `${name.slice(0, VALUE_LENGTH - 9)}-${sha256(name).slice(0, 8)}`;
}

/** Brings the labels of Assignments that exist in line with their Unit's. */
export class AssignmentLabels {
  readonly #caches: Caches;
  readonly #state: ClusterState;
  readonly #term: Term;
  /** Each Unit's labels as its Assignments all have them. */
  readonly #settled = new Map<string, unknown>();
  readonly #outdated = new Set<string>();

  constructor(caches: Caches, state: ClusterState, term: Term, onChange: () => void) {
    this.#caches = caches;
    this.#state = state;
    this.#term = term;
    caches.units.onChange((name) => {
      const unit = caches.units.entry(name)?.object;
      if (!unit) this.#settled.delete(name);
      if (!unit || (this.#settled.has(name) && sameJson(this.#settled.get(name), unit.metadata.labels))) return;
      this.#outdated.add(name);
      onChange();
    });
  }

  /** Returns whether there is more to do. */
  async sync(signal: AbortSignal): Promise<boolean> {
    const { store, assignments, units } = this.#caches;
    const writes: Promise<void>[] = [];
    let compared = 0;
    for (const name of this.#outdated) {
      if (compared >= COMPARED_AT_ONCE) break;
      compared += this.#state.countAssignmentsOf(name);
      const before = writes.length;
      for (const view of this.#state.assignmentsOfUnit(name)) {
        const assignment = view.retired ? undefined : assignments.get(view.name);
        const labels = labelsOf(this.#state, view.spec);
        if (!assignment || sameJson(assignment.metadata.labels, labels) || writes.length >= AT_ONCE) continue;
        this.#term.assertHeld();
        writes.push(store.update(assignment, { labels }, signal).then((written) => assignments.observe(written)));
      }
      if (writes.length >= AT_ONCE) break;
      const known = this.#state.units.get(name)?.object.metadata.labels;
      if (writes.length > before || !sameJson(known, units.entry(name)?.object.metadata.labels)) continue;
      if (units.entry(name)) this.#settled.set(name, known);
      this.#outdated.delete(name);
    }
    await Promise.all(writes);
    return this.#outdated.size > 0;
  }
}
