import { findCondition } from '../../../crd/conditions.ts';
import { sameJson } from '../../../crd/json.ts';
import {
  type AgentReport,
  type Machine,
  MachineKind,
  type MachineSpec,
  type MachineStatus,
  SELF_REGISTERED,
} from '../../../crd/machine.ts';
import { draft, readStatus } from '../../../crd/resource.ts';
import type { Context } from '../../../runtime/context.ts';
import { Informer } from '../../../runtime/informer.ts';
import { runTogether } from '../../../runtime/wait.ts';
import { WorkQueue } from '../../../runtime/work-queue.ts';
import type { Store } from '../../../store/store.ts';

/** Keeps this agent's Machine in the store, and its report on it. */
export class Registration {
  readonly #store: Store;
  readonly #name: string;
  readonly #report: () => AgentReport | undefined;
  readonly #informer: Informer<MachineSpec, MachineStatus>;
  readonly #queue: WorkQueue;

  /** `report` returns nothing while the agent may not speak for the machine. */
  constructor(
    store: Store,
    context: Context,
    name: string,
    report: () => AgentReport | undefined,
    onChange: () => void,
  ) {
    this.#store = store;
    this.#name = name;
    this.#report = report;
    this.#informer = new Informer(store, MachineKind, context, { machine: name });
    this.#queue = new WorkQueue('agent-machine', context, 1, (_, signal) => this.#publish(signal));
    const changed = (): void => {
      this.refresh();
      onChange();
    };
    this.#informer.onChange(changed);
    this.#informer.onSync(changed);
  }

  get machine(): Machine | undefined {
    return this.#informer.get(this.#name);
  }

  /** The leader's finding that another live machine has this one's ID. */
  get duplicateID(): string | undefined {
    const ready = findCondition(this.machine?.status, 'Ready');
    return ready?.status === 'False' && ready.reason === 'DuplicateID' ? ready.message : undefined;
  }

  refresh(): void {
    this.#queue.add(this.#name);
  }

  run(signal: AbortSignal): Promise<void> {
    return runTogether(signal, [(each) => this.#informer.run(each), (each) => this.#queue.run(each)]);
  }

  async deleteMachine(signal: AbortSignal): Promise<void> {
    const machine = await this.#store.get('Machine', this.#name, signal);
    if (machine) await this.#store.delete(machine, signal);
  }

  async #publish(signal: AbortSignal): Promise<undefined> {
    const report = this.#report();
    if (!report || !this.#informer.synced) return;
    const stored = this.#informer.entry(this.#name)?.object;
    if (!stored) {
      const machine = draft(MachineKind, { name: this.#name, labels: { [SELF_REGISTERED]: 'true' } }, {});
      this.#informer.observe(await this.#store.create(machine, signal));
      return;
    }
    const status = this.machine?.status ?? readStatus(MachineKind, stored);
    const agent = { ...status?.agent, ...report };
    if (sameJson(agent, status?.agent)) return;
    this.#informer.observe(await this.#store.updateStatus(stored, { ...status, agent }, signal));
  }
}
