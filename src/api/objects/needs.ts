import { type Resource, specOf } from '../../crd/resource.ts';
import type { Store } from '../../store/store.ts';
import { partitionOf } from '../../store/writes.ts';
import { slotAssignmentName } from '../../unit/object-names.ts';
import type { JoinedMachine } from '../caller.ts';

/** Of all machines together. Forgetting costs each a listing. */
const MAX_REMEMBERED = 500_000;

/** Finds out which of the objects that are not its own a machine needs for its instances. */
export class Needs {
  readonly #store: Store;
  /** A Revision never changes, so one that a Machine was to run stays no secret from it. */
  readonly #revisions = new Set<string>();

  constructor(store: Store) {
    this.#store = store;
  }

  /** Takes note of an object that the machine is being sent, which saves a listing when it asks for the Revision. */
  sent(agent: JoinedMachine, object: Resource): void {
    if (object.kind !== 'Assignment') return;
    if (this.#revisions.size >= MAX_REMEMBERED) this.#revisions.clear();
    this.#revisions.add(`${agent.uid}/${specOf(object).revision}`);
  }

  async revision(agent: JoinedMachine, name: string, signal: AbortSignal): Promise<boolean> {
    if (this.#revisions.has(`${agent.uid}/${name}`)) return true;
    const { items } = await this.#store.list('Assignment', { machine: agent.name }, signal);
    for (const item of items) this.sent(agent, item);
    return items.some((item) => specOf(item).revision === name);
  }

  /** Whether the machine has the instance's other slot. */
  async otherCopy(agent: JoinedMachine, assignment: Resource, signal: AbortSignal): Promise<boolean> {
    const { name } = assignment.metadata;
    if (partitionOf(assignment) === agent.name) return false;
    const unitName = String(specOf(assignment).unitName);
    const slots = [slotAssignmentName(unitName, 0), slotAssignmentName(unitName, 1)];
    const twin = slots.includes(name) && slots.find((slot) => slot !== name);
    const own = twin && (await this.#store.get('Assignment', twin, signal));
    return Boolean(own && partitionOf(own) === agent.name);
  }
}
