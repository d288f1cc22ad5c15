import { currentStatus } from '../../src/crd/assignment.ts';
import { FEATURES } from '../../src/crd/features.ts';
import { LeaseKind, machineLeaseName, renewed, revoked } from '../../src/crd/lease.ts';
import { toAmounts } from '../../src/crd/quantity.ts';
import { draft, type Resource } from '../../src/crd/resource.ts';
import { type Change, type Selector, STORE_FORMAT, type Store } from '../../src/store/store.ts';
import { machineDraft } from '../../test/support/objects.ts';
import { never, observe } from '../history.ts';
import { inParallel } from '../measure.ts';
import type { Defer } from './system.ts';

const A_DAY_IN_SECONDS = 86_400;
const WRITERS = 256;

/**
 * Machines that are only records in the store. They say at once that they have done what an Assignment asks.
 */
export class Puppets {
  /** The Assignments, by name. */
  readonly assignments = new Map<string, Resource>();
  /** While it is set, they keep their answers to themselves. */
  silent = false;
  readonly #store: Store;
  readonly #keeps: boolean;
  readonly #unanswered = new Set<string>();
  readonly #lost = new Set<string>();
  #writers = 0;

  /** Without `keeps`, they forget each Assignment once they have answered it. */
  constructor(store: Store, { keeps = true } = {}) {
    this.#store = store;
    this.#keeps = keeps;
  }

  get idle(): boolean {
    return this.#writers === 0 && (this.silent || this.#unanswered.size === 0);
  }

  /** Their Leases need no heartbeats, so a server has nothing to do but what is measured. */
  async start(defer: Defer, machines: readonly string[], metadata = {}): Promise<void> {
    defer(await this.follow({}));
    await inParallel(machines, WRITERS, (name) => this.register(name, metadata, A_DAY_IN_SECONDS));
  }

  follow(selector: Selector) {
    const onChange = ({ name, object }: Change) => {
      const asks = object && !currentStatus(object) && !this.#lost.has(object.spec.machine);
      if (object && (asks || this.#keeps)) this.assignments.set(name, object);
      else this.assignments.delete(name);
      if (asks) this.#unanswered.add(name);
      if (!this.silent) this.answer(1);
    };
    return observe(this.#store, 'Assignment', onChange, selector);
  }

  /** Returns its Lease. */
  async register(name: string, metadata: Record<string, string>, leaseSeconds: number): Promise<Resource> {
    const store = this.#store;
    const spec = renewed({}, name, leaseSeconds, new Date());
    const lease = await store.create(draft(LeaseKind, { name: machineLeaseName(name) }, spec), never);
    await store.create(machineDraft(name, { metadata }), never);
    const capacity = toAmounts({ cpu: 64, memory: '256Gi' });
    const agent = { id: name, bootID: name, version: '0', format: STORE_FORMAT, features: FEATURES, capacity };
    await this.modify('Machine', name, (machine) => store.updateStatus(machine, { ...machine.status, agent }, never));
    return lease;
  }

  /** As the leader does once a machine has been silent for its TTL. */
  lose(machine: string): Promise<void> {
    this.#lost.add(machine);
    return this.modify('Lease', machineLeaseName(machine), (lease) =>
      this.#store.update(lease, { spec: revoked(lease.spec) }, never),
    );
  }

  /** Reads and writes, again if the server came between. */
  async modify(kind: Resource['kind'], name: string, write: (current: Resource) => Promise<unknown>): Promise<void> {
    for (;;) {
      try {
        return void (await write(await this.#store.get(kind, name, never)));
      } catch (error) {
        if (error.code !== 'Conflict') throw error;
      }
    }
  }

  /** Sets up to so many more writers to work on what is unanswered. */
  answer(writers = WRITERS): void {
    for (let more = 0; more < writers && this.#writers < WRITERS && this.#unanswered.size > 0; more++)
      void this.#write();
  }

  async #write(): Promise<void> {
    this.#writers++;
    for (const name of this.#unanswered) {
      this.#unanswered.delete(name);
      const assignment = this.assignments.get(name);
      if (!assignment) continue;
      const { machine, revision, desiredState } = assignment.spec;
      const runs = desiredState === 'launched';
      const status = {
        observedGeneration: assignment.metadata.generation,
        bootID: machine,
        outcome: desiredState === 'inactive' ? 'Unloaded' : 'Ready',
        revision,
        activeState: runs ? 'active' : 'inactive',
      };
      // The change that came between is answered in its turn.
      await this.#store.updateStatus(assignment, status, never).catch((error) => {
        if (!['Conflict', 'NotFound'].includes(error.code)) throw error;
      });
      if (this.silent) break;
    }
    this.#writers--;
  }
}
