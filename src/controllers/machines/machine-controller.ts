import { UNATTENDED } from '../../crd/annotations.ts';
import { withCondition } from '../../crd/conditions.ts';
import { sameJson } from '../../crd/json.ts';
import {
  isHeld,
  isMarkedUnattended,
  type Lease,
  LeaseKind,
  machineLeaseName,
  machineOfLease,
  revoked,
} from '../../crd/lease.ts';
import { bindingsOf, isDeclared, type Machine, MachineKind, SELF_REGISTERED } from '../../crd/machine.ts';
import { isUnderWay } from '../../crd/reboot.ts';
import { draft, readStatus } from '../../crd/resource.ts';
import { credentialOn } from '../../crd/token.ts';
import { MultiMap } from '../../planner/state/multimap.ts';
import type { Caches } from '../../runtime/caches.ts';
import type { Context } from '../../runtime/context.ts';
import type { Term } from '../../runtime/leader-election.ts';
import { withTimeout } from '../../runtime/wait.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import { Liveness, type LivenessState } from './liveness.ts';
import type { NodeWitness } from './node-witness.ts';
import { AWAITS_TAINTS, judgeHold, judgeReadiness } from './readiness.ts';

/** How long a Machine must have been lost, as one leader saw it, before it is deleted. */
export const COLLECT_AFTER_MS = 24 * 60 * 60 * 1000;

/** A store that takes longer than this to answer may have kept the agents waiting too. */
const PROMPT_ANSWER_MS = 1000;
const PAUSED_RECHECK_MS = 1000;
const UNATTENDED_RECHECK_MS = 5000;
const COLLECT_RECHECK_MS = 60_000;

/** Judges whether each machine is alive: revokes the Lease of a silent one, sets Ready, and collects the long dead. */
export class MachineController {
  readonly #caches: Caches;
  readonly #context: Context;
  readonly #term: Term;
  readonly #witness: NodeWitness;
  readonly #queue: WorkQueue;
  readonly #liveness = new Liveness();
  readonly #byID = new MultiMap<string>();
  readonly #idOf = new Map<string, string>();

  constructor(caches: Caches, context: Context, term: Term, witness: NodeWitness) {
    this.#witness = witness;
    this.#caches = caches;
    this.#context = context;
    this.#term = term;
    this.#queue = new WorkQueue('machines', context, 32, (name, signal) => this.#reconcile(name, signal));
    caches.machines.onChange((name) => this.#machineChanged(name));
    caches.leases.onChange((leaseName) => {
      const name = machineOfLease(leaseName);
      if (name === undefined) return;
      this.#liveness.observe(name, caches.leases.get(leaseName), context.clock.now());
      this.#enqueueWithTwins(name);
    });
    caches.assignments.onChange((name) => {
      const machine = caches.assignments.get(name)?.spec.machine;
      if (machine !== undefined && !this.#leaseOf(machine)) this.#queue.add(machine);
    });
    caches.onSync(() => this.#resume());
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run(signal);
  }

  #resume(): void {
    const { synced, machines, leases, assignments } = this.#caches;
    if (!synced) return;
    this.#liveness.grantGrace(this.#context.clock.now());
    for (const name of machines.names()) this.#queue.add(name);
    for (const name of [...leases.names()].flatMap((lease) => machineOfLease(lease) ?? [])) this.#queue.add(name);
    for (const { spec } of assignments.values()) if (!this.#leaseOf(spec.machine)) this.#queue.add(spec.machine);
  }

  #machineChanged(name: string): void {
    this.#enqueueWithTwins(name);
    this.#byID.delete(this.#idOf.get(name) ?? '', name);
    this.#idOf.delete(name);
    const id = this.#caches.machines.get(name)?.status?.agent?.id;
    if (id === undefined) return;
    this.#byID.add(id, name);
    this.#idOf.set(name, id);
    this.#enqueueWithTwins(name);
  }

  #enqueueWithTwins(name: string): void {
    for (const each of [name, ...this.#byID.get(this.#idOf.get(name) ?? '')]) this.#queue.add(each);
  }

  async #reconcile(name: string, signal: AbortSignal): Promise<number | undefined> {
    if (!this.#caches.synced) return undefined;
    const now = this.#context.clock.now();
    const lease = this.#leaseOf(name);
    this.#liveness.observe(name, lease, now);
    this.#liveness.grantGrace(this.#term.steadySince());
    const liveness = this.#liveness.judge(name, now);
    if (liveness.state === 'expired' && (lease || this.#holds(name))) {
      await this.#revoke(name, lease, signal);
      return 0;
    }
    await this.#publishReadiness(name, lease, liveness, signal);
    if (lease && isMarkedUnattended(lease)) return this.#review(name, lease, signal);
    if (liveness.state === 'alive') return liveness.until - now;
    if (liveness.state === 'paused') return Math.min(PAUSED_RECHECK_MS, liveness.until - now);
    if (liveness.state === 'lost' && lease) return this.#collect(name, lease, now - liveness.since, signal);
    this.#liveness.forget(name);
    return undefined;
  }

  /** Without a Lease to revoke, it stores a revoked one: the scheduler moves nothing on weaker evidence. */
  async #revoke(name: string, lease: Lease | undefined, signal: AbortSignal): Promise<void> {
    const { store, leases } = this.#caches;
    const { clock, log } = this.#context;
    const leaseName = machineLeaseName(name);
    const unattended = lease && (await this.#witness.isOnlyAgentDown(this.#caches.machines.get(name), lease, signal));
    try {
      const actual = await withTimeout(clock, PROMPT_ANSWER_MS, signal, (probe) =>
        store.get('Lease', leaseName, probe),
      );
      if (actual?.metadata.resourceVersion !== lease?.metadata.resourceVersion) {
        if (actual) leases.observe(actual);
        throw new Error('the cache of Leases is behind the store');
      }
    } catch (error) {
      // The silence may have been the store's or this process's, so every machine starts afresh.
      this.#liveness.grantGrace(clock.now());
      throw error;
    }
    this.#term.assertHeld();
    const spec = revoked(lease?.spec ?? {});
    const mark = unattended && {
      annotations: { ...lease.metadata.annotations, [UNATTENDED]: String(spec.leaseTransitions) },
    };
    leases.observe(
      await (lease
        ? store.update(lease, { spec, ...mark }, signal)
        : store.create(draft(LeaseKind, { name: leaseName }, spec), signal)),
    );
    log.warn({ machine: name }, 'revoked the Lease of a silent machine');
  }

  /** A machine is lost after all once its node no longer vouches for it. */
  async #review(name: string, lease: Lease, signal: AbortSignal): Promise<number> {
    const { store, leases, machines } = this.#caches;
    const { [UNATTENDED]: _, ...annotations } = lease.metadata.annotations ?? {};
    if ((await this.#witness.isUp(machines.get(name), signal)) !== false) return UNATTENDED_RECHECK_MS;
    this.#term.assertHeld();
    leases.observe(await store.update(lease, { annotations }, signal));
    return 0;
  }

  async #publishReadiness(
    name: string,
    lease: Lease | undefined,
    liveness: LivenessState,
    signal: AbortSignal,
  ): Promise<void> {
    const { store, machines } = this.#caches;
    const entry = machines.entry(name);
    if (!entry) return;
    const stored = entry.valid ? entry.object.status : readStatus(MachineKind, entry.object);
    const judged = judgeReadiness(entry, lease, liveness, this.#twinsOf(name));
    const early = judged.status === 'True' && entry.valid && (await this.#witness.awaitsTaints(entry.object, signal));
    const finding = early ? AWAITS_TAINTS : judged;
    const held = entry.valid ? judgeHold(entry.object) : undefined;
    const { generation } = entry.object.metadata;
    const date = this.#context.clock.date();
    const ready = withCondition(stored?.conditions, finding, generation, date);
    const conditions = held
      ? withCondition(ready, held, generation, date)
      : ready.filter(({ type }) => type !== 'Held');
    if (sameJson(conditions, stored?.conditions)) return;
    this.#term.assertHeld();
    machines.observe(await store.updateStatus(entry.object, { ...stored, conditions }, signal));
    this.#context.log.info(
      { machine: name, ready: finding.status, reason: finding.reason, held: held?.reason },
      'judged a machine',
    );
  }

  /** Deletes a long-dead Machine, and later its Lease, which must outlast every Assignment that names it. */
  async #collect(name: string, lease: Lease, lostMs: number, signal: AbortSignal): Promise<number | undefined> {
    const { store, machines } = this.#caches;
    const entry = machines.entry(name);
    if (entry && (!entry.valid || !isLitter(entry.object))) return undefined;
    const remaining = (!entry ? COLLECT_RECHECK_MS : entry.object.status?.nodeDeleted ? 0 : COLLECT_AFTER_MS) - lostMs;
    if (remaining > 0) return remaining;
    if (this.#holds(name, entry ? 'wait' : undefined)) return COLLECT_RECHECK_MS;
    this.#term.assertHeld();
    await store.delete(entry?.object ?? lease, signal);
    if (entry) this.#context.log.info({ machine: name }, 'deleted a Machine that is lost for good');
    return undefined;
  }

  #leaseOf(name: string): Lease | undefined {
    return this.#caches.leases.get(machineLeaseName(name));
  }

  #twinsOf(name: string): Machine[] {
    const heartbeating = (other: string): boolean => {
      const lease = this.#leaseOf(other);
      return lease !== undefined && isHeld(lease);
    };
    const others = [...this.#byID.get(this.#idOf.get(name) ?? '')].filter(
      (other) => other !== name && heartbeating(other),
    );
    return others.flatMap((other) => this.#caches.machines.get(other) ?? []);
  }

  /** A scan, but only for machines that are long dead or have no Lease. */
  #holds(name: string, policy?: 'wait'): boolean {
    for (const { spec } of this.#caches.assignments.values()) {
      if (spec.machine === name && (policy === undefined || spec.onMachineLoss === policy)) return true;
    }
    return false;
  }
}

/** Whether nothing is lost with it. One that has not come back from a reboot stays, since it stops the queue. */
function isLitter(machine: Machine): boolean {
  const { metadata, status } = machine;
  // Without its credential, a host that comes back might not be let in again.
  if (bindingsOf(machine).length > 0 || credentialOn(machine)) return false;
  // What was set on it for its node's sake, such as a drain, goes with that node.
  return status?.nodeDeleted
    ? metadata.labels?.[SELF_REGISTERED] !== undefined
    : !isDeclared(machine) && !isUnderWay(status?.reboot);
}
