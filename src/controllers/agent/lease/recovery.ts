import type { Assignment } from '../../../crd/assignment.ts';
import { type Binding, bindingKey, bindingOf } from '../../../crd/binding.ts';
import { leaderFeatures, RECOVERY_FEATURE } from '../../../crd/features.ts';
import { sameJson } from '../../../crd/json.ts';
import { LEADER_LEASE, LeaseKind } from '../../../crd/lease.ts';
import type { Machine } from '../../../crd/machine.ts';
import { hasReason } from '../../../crd/reasons.ts';
import type { Context } from '../../../runtime/context.ts';
import { WorkQueue } from '../../../runtime/work-queue.ts';
import { Collection } from '../../../store/collection.ts';
import type { Store } from '../../../store/store.ts';
import type { Host } from '../../../systemd/host.ts';
import type { Assignments } from '../sources/assignments.ts';
import type { HostBindings } from '../state/bindings.ts';
import type { StatusUpdate } from '../state/reasons.ts';
import type { Records } from '../state/records.ts';
import type { AgentSettings } from '../state/settings.ts';
import type { Heartbeat } from './heartbeat.ts';
import { whyNotYet } from './newcomers.ts';
import type { StoreGuard } from './store-guard.ts';

export interface RecoveryParts {
  readonly store: Store;
  readonly context: Context;
  readonly host: Host;
  readonly settings: () => AgentSettings;
  readonly guard: StoreGuard;
  readonly heartbeat: Heartbeat;
  readonly assignments: Assignments;
  readonly records: Records;
  readonly bindings: HostBindings;
  readonly machine: () => Machine | undefined;
  readonly wake: (unitName: string) => void;
  readonly onBindings: () => void;
}

/** No unit's name has a space. */
const ACCEPT = 'the hold';
const REVIEW = 'the bindings';
const RECHECK_MS = 1000;

/** Keeps the host and the store agreed on what outlasts a loss of either: ends holds and bindings, and admits newcomers. */
export class Recovery {
  readonly #parts: RecoveryParts;
  readonly #queue: WorkQueue;
  /** The Machine for which the store has been asked afresh whether it is still the same. */
  #doubted: string | undefined;
  /** The hold during which the Machine was seen without a request to leave. */
  #stayed: string | undefined;

  constructor(parts: RecoveryParts) {
    this.#parts = parts;
    this.#queue = new WorkQueue('agent-recovery', parts.context, 2, async (key, signal) => {
      if (key === ACCEPT) return this.#accept(signal);
      if (key === REVIEW) return this.#review();
      parts.wake(key);
      return undefined;
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run(signal);
  }

  /** Call it when the Machine, the Lease or the records have changed. */
  refresh(): void {
    if (this.#parts.guard.hold) this.#queue.add(ACCEPT);
    this.#queue.add(REVIEW);
  }

  /** For a wait that only time ends. */
  lookAgain(unitName: string): void {
    this.#queue.addAfter(unitName, RECHECK_MS);
  }

  obstacle(assignment: Assignment): StatusUpdate | undefined {
    const { host, settings, guard, assignments, bindings, context } = this.#parts;
    const { spec } = assignment;
    const status = whyNotYet({
      spec,
      machineID: host.machineID,
      ttlMs: settings().ttlSeconds * 1000,
      loss: guard.loss,
      sinceRelistMs: context.clock.now() - assignments.relistedAt,
      comesHome: bindings.has(bindingOf(spec)) && assignments.isFresh(assignment),
    });
    if (hasReason(status, 'Recovering')) this.lookAgain(spec.unitName);
    return status;
  }

  /** A request that a restored store brings back is one more thing to accept. */
  mayLeave({ spec: { leave } }: Machine): boolean {
    const token = this.#parts.guard.hold?.token;
    if (!leave) this.#stayed = token;
    return Boolean(leave) && (token === undefined || token === this.#stayed);
  }

  /** What to tell the store. Those that the deletion of the Machine has ended must not come back with the next one. */
  get bindings(): Binding[] | undefined {
    const all = this.#wasDeleted() ? [] : this.#parts.bindings.all();
    return all.length > 0 ? all : undefined;
  }

  /** Obeying the store before the scheduler has adopted what runs here would change every unit at once. */
  async #accept(signal: AbortSignal): Promise<number | undefined> {
    const { store, guard, heartbeat, assignments, machine } = this.#parts;
    const token = guard.hold?.token;
    const isAsked = (): boolean => guard.hold?.token === token && machine()?.spec.acceptStore === token;
    if (token === undefined || !heartbeat.held || !isAsked()) return undefined;
    if (machine()?.status?.adopted !== token) {
      const leader = await new Collection(store, LeaseKind).get(LEADER_LEASE, signal);
      if (!leader || leaderFeatures(leader).includes(RECOVERY_FEATURE)) return RECHECK_MS;
      if (!heartbeat.held || !isAsked()) return RECHECK_MS;
    }
    // Their watch may be behind the Machine's.
    assignments.reset(true);
    await guard.accept();
    return undefined;
  }

  async #review(): Promise<number | undefined> {
    const { guard, heartbeat, bindings, records, onBindings } = this.#parts;
    const machine = this.#parts.machine();
    if (!machine || !heartbeat.confirmed) return undefined;
    const { uid } = machine.metadata;
    const deleted = this.#wasDeleted();
    // A wipe looks the same until the Lease has been read again.
    if (deleted && this.#doubted !== uid) {
      this.#doubted = uid;
      heartbeat.doubt();
      return RECHECK_MS;
    }
    const registration = { machine: uid, lease: this.#leaseUID };
    const released = new Set(machine.status?.bindings?.filter((each) => each.released).map(bindingKey));
    const ended = bindings.all().filter((each) => deleted || released.has(bindingKey(each)));
    for (const { instance } of ended) if (!records.get(instance)) await bindings.remove(instance);
    if (!sameJson(registration, guard.registration)) await guard.rememberRegistration(registration);
    if (deleted || ended.length > 0) onBindings();
    return undefined;
  }

  /** Whether an operator has deleted the Machine: the store has another one, but has lost nothing else. */
  #wasDeleted(): boolean {
    const { guard, machine } = this.#parts;
    const { registration } = guard;
    return registration?.lease === this.#leaseUID && registration.machine !== machine()?.metadata.uid && !guard.loss;
  }

  get #leaseUID(): string {
    return this.#parts.heartbeat.tenure?.split('/')[0] ?? '';
  }
}
