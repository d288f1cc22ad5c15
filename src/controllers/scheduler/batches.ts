import { BATCH } from '../../crd/annotations.ts';
import type { Resource } from '../../crd/resource.ts';

/** How long after a batch's latest change the scheduler stops waiting for the rest. */
const PATIENCE_MS = 3000;

export type Member = 'Unit' | 'Machine';

interface Batch {
  readonly members: Record<Member, Set<string>>;
  readonly size: number;
  giveUpAt: number;
}

/** Holds back the changes of one `apply` until all have arrived, so that their order does not decide the plan. */
export class Batches {
  readonly #open = new Map<string, Batch>();
  /** The batch that each object was last let through with. Its mark stays on it through later writes. */
  readonly #passed: Record<Member, Map<string, string | undefined>> = { Unit: new Map(), Machine: new Map() };

  /** Whether this state of the object, or its absence, waits for a batch. */
  hold(kind: Member, name: string, object: Resource | undefined, now: number): boolean {
    const batch = object ? this.#batchOf(kind, object) : this.#batchOfDeleted(kind, name);
    if (!batch) return false;
    if (!batch.members[kind].has(name)) batch.giveUpAt = now + PATIENCE_MS;
    batch.members[kind].add(name);
    return true;
  }

  passed(kind: Member, name: string, object: Resource | undefined): void {
    if (object) this.#passed[kind].set(name, object.metadata.annotations?.[BATCH]);
    else this.#passed[kind].delete(name);
  }

  /** Ends the batches that are whole or overdue, and yields their members. */
  *release(now: number): Generator<[Member, string]> {
    for (const [id, batch] of this.#open) {
      if (!isWhole(batch) && now < batch.giveUpAt) continue;
      this.#open.delete(id);
      for (const kind of ['Machine', 'Unit'] as const) for (const name of batch.members[kind]) yield [kind, name];
    }
  }

  get nextDeadline(): number | undefined {
    return this.#open.size > 0 ? Math.min(...[...this.#open.values()].map(({ giveUpAt }) => giveUpAt)) : undefined;
  }

  #batchOf(kind: Member, { metadata }: Resource): Batch | undefined {
    const id = metadata.annotations?.[BATCH];
    const size = Number(id?.split('/')[1]);
    if (id === undefined || !(size > 1) || id === this.#passed[kind].get(metadata.name)) return undefined;
    const batch = this.#open.get(id) ?? { members: { Unit: new Set(), Machine: new Set() }, size, giveUpAt: 0 };
    this.#open.set(id, batch);
    return batch;
  }

  /** A deletion carries no mark. Pruning comes last, so it belongs to the batch that is still open. */
  #batchOfDeleted(kind: Member, name: string): Batch | undefined {
    if (kind !== 'Unit' || !this.#passed.Unit.has(name)) return undefined;
    return [...this.#open.values()].find((batch) => !isWhole(batch));
  }
}

function isWhole({ members, size }: Batch): boolean {
  return members.Unit.size + members.Machine.size >= size;
}
