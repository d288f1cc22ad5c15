import type { Assignment } from '../../crd/assignment.ts';
import { messageOf } from '../../crd/errors.ts';
import { sameJson } from '../../crd/json.ts';
import { type Machine, MachineKind } from '../../crd/machine.ts';
import { oneLine } from '../../crd/printable.ts';
import { isUnderWay } from '../../crd/reboot.ts';
import { readStatus } from '../../crd/resource.ts';
import type { Caches } from '../../runtime/caches.ts';
import type { Context } from '../../runtime/context.ts';
import type { ConfirmLead } from '../../runtime/leader-task.ts';
import { retry } from '../../runtime/wait.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import type { NodeControl } from '../../store/backend.ts';
import { inTurn, isInvolved, nextReboot, type RebootSnapshot, whyQueueWaits } from './plan.ts';

const QUEUE = 'queue';
/** For what no watch tells: pods, nodes and the time. */
const POLL_MS = 1000;

/** Takes machines through their reboots. One key and one write at a time, so that the count of them is never off. */
export class RebootController {
  readonly #caches: Caches;
  readonly #context: Context;
  readonly #confirmLead: ConfirmLead;
  readonly #nodes: NodeControl | undefined;
  readonly #max: number;
  readonly #queue: WorkQueue;
  readonly #involved = new Set<string>();

  constructor(caches: Caches, context: Context, confirmLead: ConfirmLead, nodes: NodeControl | undefined, max: number) {
    this.#caches = caches;
    this.#context = context;
    this.#confirmLead = confirmLead;
    this.#nodes = nodes;
    this.#max = max;
    this.#queue = new WorkQueue('reboots', context, 1, (_, signal) => this.#reconcile(signal));
    caches.machines.onChange((name) => {
      const machine = this.#machine(name);
      if (machine && isInvolved(machine)) this.#involved.add(name);
      else if (!this.#involved.delete(name)) return;
      this.#queue.add(QUEUE);
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run(signal);
  }

  /** One whose spec has become invalid still has its place. */
  #machine(name: string): Machine | undefined {
    const entry = this.#caches.machines.entry(name);
    return !entry || entry.valid
      ? entry?.object
      : { ...entry.object, spec: {}, status: readStatus(MachineKind, entry.object) };
  }

  async #reconcile(signal: AbortSignal): Promise<number | undefined> {
    const all = (): Machine[] => [...this.#involved].flatMap((name) => this.#machine(name) ?? []);
    const date = this.#context.clock.date();
    let queue = whyQueueWaits(all(), this.#max, date);
    for (const { metadata } of inTurn(all())) {
      const machine = this.#machine(metadata.name);
      if (machine && this.#caches.synced && (await this.#step(machine, queue, signal)))
        queue = whyQueueWaits(all(), this.#max, date);
    }
    return this.#involved.size > 0 ? POLL_MS : undefined;
  }

  /** Returns whether the phase has changed. */
  async #step(machine: Machine, queue: string | undefined, signal: AbortSignal): Promise<boolean> {
    const { store, machines } = this.#caches;
    const { name } = machine.metadata;
    const before = machine.status?.reboot;
    const assignments = (): Assignment[] =>
      [...this.#caches.assignments.values()].filter(({ spec }) => spec.machine === name);
    const facts = { machine, queue, assignments, ...(await this.#tendNode(machine, signal)) };
    const next = nextReboot({ ...facts, date: this.#context.clock.date() });
    const reboot = next && { ...next, message: next.message && oneLine(next.message) };
    if (sameJson(reboot, before)) return false;
    await this.#confirmLead(signal);
    const stored = machines.entry(name)?.object;
    if (stored?.metadata.resourceVersion !== machine.metadata.resourceVersion) return false;
    try {
      machines.observe(await store.updateStatus(stored, { ...machine.status, reboot }, signal));
    } catch (error) {
      // The write may have happened, and then its place is taken.
      await this.#reread(name, signal);
      throw error;
    }
    if (reboot?.phase === before?.phase) return false;
    this.#context.log.info({ machine: name, phase: reboot?.phase }, 'a reboot has moved on');
    return true;
  }

  async #reread(name: string, signal: AbortSignal): Promise<void> {
    const actual = await retry(this.#context, 'read a Machine', signal, () =>
      this.#caches.store.get('Machine', name, signal),
    );
    if (actual) this.#caches.machines.observe(actual);
  }

  /** Does to the node what the phase asks for, again each time. */
  async #tendNode(
    { metadata: { name }, status }: Machine,
    signal: AbortSignal,
  ): Promise<Pick<RebootSnapshot, 'node' | 'nodeObstacle'>> {
    const nodes = this.#nodes;
    const none = { node: undefined, nodeObstacle: undefined };
    if (!nodes || !isUnderWay(status?.reboot)) return none;
    try {
      const node = await nodes.get(name, signal);
      if (!node) return none;
      await this.#confirmLead(signal);
      await nodes.cordon(name, status?.reboot?.phase !== 'Uncordoning', signal);
      return {
        node,
        nodeObstacle:
          status?.reboot?.phase === 'Evicting'
            ? await nodes.evictPods(name, new Date(status.reboot.since), signal)
            : undefined,
      };
    } catch (error) {
      signal.throwIfAborted();
      return { ...none, nodeObstacle: messageOf(error) };
    }
  }
}
