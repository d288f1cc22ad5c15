import { sameJson } from '../../crd/json.ts';
import { isSameBoot, type Machine, MachineKind, type MachineStatus } from '../../crd/machine.ts';
import { isUnderWay } from '../../crd/reboot.ts';
import { readStatus } from '../../crd/resource.ts';
import { isBuiltIn } from '../../crd/taint.ts';
import { ifUsed } from '../../crd/workload.ts';
import type { Caches } from '../../runtime/caches.ts';
import type { Context } from '../../runtime/context.ts';
import type { ConfirmLead } from '../../runtime/leader-task.ts';
import { retry, runTogether } from '../../runtime/wait.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import type { NodeControl, NodeFacts, NodeSource } from '../../store/backend.ts';

export interface NodeOptions {
  readonly honorTaints?: boolean | undefined;
  readonly drainOnCordon?: boolean | undefined;
}

const CONCURRENT_WRITES = 4;

/** Copies what placement needs of each Kubernetes node to the Machine of its name, and takes cleared taints off it. */
export class NodeController {
  readonly #caches: Caches;
  readonly #context: Context;
  readonly #confirmLead: ConfirmLead;
  readonly #source: NodeSource;
  readonly #control: NodeControl | undefined;
  readonly #options: NodeOptions;
  readonly #queue: WorkQueue;
  /** Undefined while the nodes are not being watched: without labels, units would be taken off their machines. */
  #nodes: ReadonlyMap<string, NodeFacts> | undefined;

  constructor(
    caches: Caches,
    context: Context,
    confirmLead: ConfirmLead,
    source: NodeSource,
    control: NodeControl | undefined,
    options: NodeOptions,
  ) {
    this.#caches = caches;
    this.#context = context;
    this.#confirmLead = confirmLead;
    this.#source = source;
    this.#control = control;
    this.#options = options;
    this.#queue = new WorkQueue('nodes', context, CONCURRENT_WRITES, (name, signal) => this.#reconcile(name, signal));
    caches.machines.onChange((name) => this.#queue.add(name));
  }

  run(signal: AbortSignal): Promise<void> {
    return runTogether(signal, [
      (running) => this.#queue.run(running),
      (running) => retry(this.#context, 'watch the nodes', running, () => this.#follow(running)),
    ]);
  }

  async #follow(signal: AbortSignal): Promise<void> {
    try {
      for await (const latest of this.#source.follow(signal)) {
        const before = this.#nodes;
        this.#nodes = latest;
        for (const name of new Set([...this.#caches.machines.names(), ...latest.keys()]))
          if (!before || !sameJson(before.get(name), latest.get(name))) this.#queue.add(name);
      }
    } finally {
      this.#nodes = undefined;
    }
  }

  async #reconcile(name: string, signal: AbortSignal): Promise<undefined> {
    if (!this.#nodes) return;
    const { store, machines, units } = this.#caches;
    const node = this.#nodes.get(name);
    const machine = machines.get(name);
    const status = machine && nextStatus(machine, node, this.#options);
    if (machine && !sameJson(status, machine.status ?? {})) {
      await this.#confirmLead(signal);
      machines.observe(await store.updateStatus(machine, status, signal));
    }
    if (!node) return;
    const { cleared } = machine?.status ?? {};
    const claimed = cleared && isSameBoot(cleared.bootID, node.bootID) ? cleared.taints : [];
    // An agent can write its Machine's status, and must not free its node of any other taint.
    const isNamed = (key: string): boolean => [...units.values()].some(({ spec }) => spec.removesTaint === key);
    const taints = claimed.filter((key) => node.taints?.some((each) => each.key === key) && isNamed(key));
    if (taints.length > 0) {
      await this.#confirmLead(signal);
      await this.#control?.removeTaints(name, taints, signal);
      this.#context.log.info({ machine: name, taints }, 'took taints off a node');
    }
    if (node.rebootCordon && !isUnderWay(machine?.status?.reboot)) await this.#uncordon(name, signal);
  }

  /** For a reboot that was called off, or whose Machine was deleted. */
  async #uncordon(name: string, signal: AbortSignal): Promise<void> {
    const machine = await this.#caches.store.get('Machine', name, signal);
    if (machine && isUnderWay(readStatus(MachineKind, machine)?.reboot)) return;
    await this.#confirmLead(signal);
    await this.#control?.cordon(name, false, signal);
  }
}

function nextStatus({ status }: Machine, facts: NodeFacts | undefined, options: NodeOptions): MachineStatus {
  if (!facts) return { ...status, node: undefined, nodeDeleted: status?.node ? true : status?.nodeDeleted };
  const { labels, unschedulable, taints = [] } = facts;
  const binding = taints.filter(({ key, effect }) => effect !== 'PreferNoSchedule' && !isBuiltIn(key));
  const drain = (options.drainOnCordon && unschedulable && !facts.rebootCordon) || undefined;
  const node = { labels, unschedulable, drain, taints: options.honorTaints ? ifUsed(binding) : undefined };
  return { ...status, node, nodeDeleted: undefined };
}
