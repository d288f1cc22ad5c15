import type { Assignment } from '../../../crd/assignment.ts';
import { messageOf } from '../../../crd/errors.ts';
import { FEATURES, missingFeature } from '../../../crd/features.ts';
import { objectName } from '../../../crd/resource.ts';
import { RevisionKind, type RevisionSpec } from '../../../crd/revision.ts';
import type { Context } from '../../../runtime/context.ts';
import { backoff } from '../../../runtime/wait.ts';
import { WorkQueue } from '../../../runtime/work-queue.ts';
import { Collection } from '../../../store/collection.ts';
import { isStoreError, type Store } from '../../../store/store.ts';
import { type ParsedWorkload, parseWorkload } from '../../../unit/workload.ts';
import { mismatch } from '../state/admission.ts';
import { failed, pending, type StatusUpdate } from '../state/reasons.ts';
import type { Records } from '../state/records.ts';
import type { AgentSettings } from '../state/settings.ts';

export interface RevisionParts {
  readonly store: Store;
  readonly context: Context;
  readonly records: Records;
  readonly settings: () => AgentSettings;
  readonly wake: (unitName: string) => void;
}

export const FETCHING = pending('WaitingForRevision', 'its revision is being read from the store');

const CONCURRENCY = 16;

/** The Revisions that Assignments name, read and verified in the background so that no pass waits. */
export class Revisions {
  readonly #parts: RevisionParts;
  readonly #queue: WorkQueue;
  readonly #workloads = new Map<string, ParsedWorkload | StatusUpdate>();
  readonly #misses = new Map<string, number>();
  /** The units that wait for each revision. */
  readonly #askers = new Map<string, Set<string>>();

  constructor(parts: RevisionParts) {
    this.#parts = parts;
    this.#queue = new WorkQueue('agent-revisions', parts.context, CONCURRENCY, (name, signal) =>
      this.#fetch(name, signal),
    );
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run(signal);
  }

  /** What the Assignment should run, or why it cannot yet. */
  workload({ spec }: Assignment): ParsedWorkload | StatusUpdate {
    const known = this.#workloads.get(spec.revision);
    if (known && !('outcome' in known))
      return mismatch(spec, known.revision, Boolean(this.#parts.settings().verify)) ?? known;
    const askers = this.#askers.get(spec.revision);
    this.#askers.set(spec.revision, (askers ?? new Set<string>()).add(spec.unitName));
    if (!askers) this.#queue.add(spec.revision);
    return known ?? FETCHING;
  }

  /** Drops what none of these needs. It is read and verified again when it is next asked for. */
  retain(assignments: readonly Assignment[]): void {
    const needed = new Set(assignments.map(({ spec }) => spec.revision));
    for (const cache of [this.#workloads, this.#misses, this.#askers]) {
      for (const key of cache.keys()) if (!needed.has(key)) cache.delete(key);
    }
  }

  async #fetch(name: string, signal: AbortSignal): Promise<number | undefined> {
    const { settings, context, wake } = this.#parts;
    if (!this.#askers.has(name)) return undefined;
    const { verify } = settings();
    const found = await this.#judge(name, verify, signal);
    if (verify !== settings().verify) return 0;
    const misses = (this.#misses.get(name) ?? 0) + 1;
    const changed = 'outcome' in found && found.message !== this.#messageOf(name);
    this.#workloads.set(name, found);
    if (changed || !('outcome' in found)) for (const unitName of this.#askers.get(name) ?? []) wake(unitName);
    if (!('outcome' in found)) {
      this.#askers.delete(name);
      return undefined;
    }
    if (changed && found.outcome === 'Failed')
      context.log.error({ revision: name, problem: found.message }, 'rejecting a revision');
    this.#misses.set(name, misses);
    // A rejected one is judged again too: the list of signers may change, or the object be written anew.
    return backoff(misses, context.random, found.outcome === 'Failed' ? 30_000 : 2000);
  }

  #messageOf(name: string): string | undefined {
    const known = this.#workloads.get(name);
    return known && 'outcome' in known ? known.message : undefined;
  }

  async #judge(
    name: string,
    verify: AgentSettings['verify'],
    signal: AbortSignal,
  ): Promise<ParsedWorkload | StatusUpdate> {
    const invalid = (problem: string): StatusUpdate => failed(verify ? 'BadSignature' : 'InvalidRevision', problem);
    if (!objectName.safeParse(name).success) return invalid('spec.revision is not the name of a Revision');
    let spec: RevisionSpec | undefined;
    try {
      spec = this.#onHost(name) ?? (await new Collection(this.#parts.store, RevisionKind).get(name, signal))?.spec;
    } catch (error) {
      if (isStoreError(error, 'Invalid')) return invalid(error.message);
      return pending('WaitingForRevision', `cannot read its revision: ${messageOf(error)}`);
    }
    if (!spec) return pending('WaitingForRevision', `the store has no Revision ${name}`);
    try {
      const workload = parseWorkload(spec);
      if (workload.revisionName !== name) return invalid(`Revision ${name} does not hold what its name says`);
      // The planner checks this too, but the agent may have been rolled back since.
      const missing = missingFeature(workload.features, FEATURES);
      if (missing) return pending('UnsupportedFeature', `this agent does not support spec.${missing}; upgrade it`);
      const problem = await verify?.(spec);
      return problem === undefined ? workload : failed('BadSignature', problem);
    } catch (error) {
      return invalid(messageOf(error));
    }
  }

  #onHost(name: string): RevisionSpec | undefined {
    for (const unitName of this.#askers.get(name) ?? []) {
      const revision = this.#parts.records.get(unitName)?.revision;
      if (revision && parseWorkload(revision).revisionName === name) return revision;
    }
    return undefined;
  }
}
