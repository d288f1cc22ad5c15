import { timestamp } from '../../../crd/conditions.ts';
import { DEFAULT_SHUTDOWN_DELAY_SECONDS } from '../../../crd/endpoint.ts';
import { messageOf } from '../../../crd/errors.ts';
import { type Machine, MachineKind } from '../../../crd/machine.ts';
import { ordersReboot } from '../../../crd/reboot.ts';
import type { Context } from '../../../runtime/context.ts';
import { sleep } from '../../../runtime/wait.ts';
import { WorkQueue } from '../../../runtime/work-queue.ts';
import { Collection } from '../../../store/collection.ts';
import type { Store } from '../../../store/store.ts';
import type { Host } from '../../../systemd/host.ts';
import type { Records } from '../state/records.ts';
import type { AgentSettings } from '../state/settings.ts';
import type { Permissions } from './permissions.ts';

export interface RebooterParts {
  readonly store: Store;
  readonly context: Context;
  readonly host: Host;
  readonly records: Records;
  readonly permissions: Permissions;
  readonly settings: () => AgentSettings;
  readonly machine: () => Machine | undefined;
  /** The machine has something new to report. */
  readonly onReport: () => void;
}

const REBOOT = 'reboot';
const SENTINEL = 'sentinel';
const LOOK_MS = 10_000;
const RECHECK_MS = 1000;

/** Tells the leader that the host wants a reboot, and carries out the one that it orders. */
export class Rebooter {
  readonly #parts: RebooterParts;
  readonly #queue: WorkQueue;
  #begun = false;
  sentinel: string | undefined;
  problem: string | undefined;

  constructor(parts: RebooterParts) {
    this.#parts = parts;
    this.#queue = new WorkQueue('agent-reboot', parts.context, 2, (key, signal) =>
      key === REBOOT ? this.#reboot(signal) : this.#look(signal),
    );
  }

  run(signal: AbortSignal): Promise<void> {
    if (this.#parts.settings().rebootSentinel) this.#queue.add(SENTINEL);
    return this.#queue.run(signal);
  }

  /** Call it when the Machine has changed. */
  refresh(): void {
    if (this.#isOrdered(this.#parts.machine())) this.#queue.addAfter(REBOOT, this.problem ? LOOK_MS : 0);
    else this.#note(undefined);
  }

  #isOrdered(machine: Machine | undefined): boolean {
    const { user, bootID } = this.#parts.host;
    return !user && !this.#begun && ordersReboot(machine?.status?.reboot, bootID);
  }

  async #look(signal: AbortSignal): Promise<number> {
    const { host, settings, onReport } = this.#parts;
    const time = await host.modifiedAt(settings().rebootSentinel ?? '', signal);
    const sentinel = time && timestamp(time);
    if (sentinel !== this.sentinel) {
      this.sentinel = sentinel;
      onReport();
    }
    return LOOK_MS;
  }

  async #reboot(signal: AbortSignal): Promise<number | undefined> {
    const { store, context, host, permissions, settings, machine } = this.#parts;
    if (!this.#isOrdered(machine())) return undefined;
    // The order has taken what still runs here out of the endpoints.
    await sleep(context.clock, this.#shutdownDelayMs(), signal);
    if (permissions.authority !== 'full' || !(await permissions.confirmStore(signal))) return RECHECK_MS;
    if (!this.#isOrdered(await new Collection(store, MachineKind).get(settings().name, signal))) return undefined;
    try {
      context.log.warn({}, 'rebooting the host');
      if (!(await host.systemd.isShuttingDown(signal))) await host.reboot(signal);
      this.#begun = true;
      this.#note(undefined);
      return undefined;
    } catch (error) {
      this.#note(`cannot reboot: ${messageOf(error)}`);
      return LOOK_MS;
    }
  }

  #shutdownDelayMs(): number {
    const delays = this.#parts.records
      .all()
      .flatMap(({ revision, assignment }) =>
        revision.ports ? (assignment.spec.shutdownDelaySeconds ?? DEFAULT_SHUTDOWN_DELAY_SECONDS) : [],
      );
    return Math.max(0, ...delays) * 1000;
  }

  #note(problem: string | undefined): void {
    if (problem === this.problem) return;
    this.problem = problem;
    this.#parts.onReport();
  }
}
