import { sameJson } from '../../crd/json.ts';
import { MachineKind } from '../../crd/machine.ts';
import type { Context } from '../../runtime/context.ts';
import { Informer } from '../../runtime/informer.ts';
import { type LeaderTask, whileLeading } from '../../runtime/leader-task.ts';
import { retry, runTogether } from '../../runtime/wait.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import type { NodeFacts, NodeSource } from '../../store/backend.ts';
import type { Store } from '../../store/store.ts';

const CONCURRENT_WRITES = 4;

/** Copies each Kubernetes node's labels and cordon to `status.node` of the Machine that has its name. */
export function nodeSync(shared: Store, source: NodeSource, context: Context): LeaderTask {
  return (signal, confirmLead) => {
    const store = whileLeading(shared, confirmLead);
    const machines = new Informer(store, MachineKind, context);
    /** Undefined while the nodes are not being watched: without labels, units would be taken off their machines. */
    let nodes: ReadonlyMap<string, NodeFacts> | undefined;

    const queue = new WorkQueue('nodes', context, CONCURRENT_WRITES, async (name, running) => {
      const machine = machines.get(name);
      const node = nodes?.get(name);
      if (!machine || !nodes || sameJson(machine.status?.node, node)) return undefined;
      machines.observe(await store.updateStatus(machine, { ...machine.status, node }, running));
      return undefined;
    });
    machines.onChange((name) => queue.add(name));

    const followNodes = async (running: AbortSignal): Promise<void> => {
      try {
        for await (const latest of source.follow(running)) {
          nodes = latest;
          for (const name of machines.names()) queue.add(name);
        }
      } finally {
        nodes = undefined;
      }
    };

    return runTogether(signal, [
      (running) => machines.run(running),
      (running) => queue.run(running),
      (running) => retry(context, 'watch the nodes', running, () => followNodes(running)),
    ]);
  };
}
