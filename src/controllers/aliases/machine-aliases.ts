import { type Machine, MachineKind } from '../../crd/machine.ts';
import type { Context } from '../../runtime/context.ts';
import { Informer } from '../../runtime/informer.ts';
import { type LeaderTask, whileLeading } from '../../runtime/leader-task.ts';
import { runTogether } from '../../runtime/wait.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import type { Store } from '../../store/store.ts';

/**
 * fleet names machines by ID, so metadata for a host that has not joined waits on a Machine named after its ID.
 * Once the host joins under a name of its own, this finishes the user's edit: it moves the metadata there.
 */
export function machineAliases(shared: Store, context: Context): LeaderTask {
  return (signal, confirmLead) => {
    const store = whileLeading(shared, confirmLead);
    const machines = new Informer(store, MachineKind, context);
    const queue = new WorkQueue('aliases', context, 1, async (id, running) => {
      const alias = machines.get(id);
      const host = alias && isAlias(alias) && [...machines.values()].find(({ status }) => status?.agent?.id === id);
      if (!host) return undefined;
      const spec = { ...host.spec, metadata: { ...alias.spec.metadata, ...host.spec.metadata } };
      machines.observe(await store.update(host, { spec }, running));
      await store.delete(alias, running);
      machines.observeDeleted(alias);
      context.log.info({ machine: host.metadata.name, id }, 'took over the metadata that was set for its ID');
      return undefined;
    });
    machines.onChange((name) => {
      const id = machines.get(name)?.status?.agent?.id ?? name;
      if (machines.get(id)) queue.add(id);
    });
    return runTogether(signal, [(running) => machines.run(running), (running) => queue.run(running)]);
  };
}

function isAlias({ spec, status }: Machine): boolean {
  return !status?.agent && Object.keys(spec).every((field) => field === 'metadata');
}
