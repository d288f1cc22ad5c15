import { LEADER_FEATURES, LEADER_VERSION } from '../crd/annotations.ts';
import { FEATURES, FILES_FROM_FEATURE } from '../crd/features.ts';
import { Caches } from '../runtime/caches.ts';
import type { Context } from '../runtime/context.ts';
import { campaign, type Term } from '../runtime/leader-election.ts';
import { type LeaderTask, leadConfirmer } from '../runtime/leader-task.ts';
import { runTogether, type Task } from '../runtime/wait.ts';
import { seal } from '../secrets/age.ts';
import type { Backend } from '../store/backend.ts';
import { VERSION } from '../version.ts';
import { Directory } from './discovery/directory.ts';
import { ListWriter } from './discovery/list-writer.ts';
import { SliceWriter } from './discovery/slice-writer.ts';
import { MachineController } from './machines/machine-controller.ts';
import { NodeWitness } from './machines/node-witness.ts';
import { NodeController, type NodeOptions } from './nodes/node-controller.ts';
import { RebootController } from './reboots/reboot-controller.ts';
import { Scheduler } from './scheduler/scheduler.ts';
import type { SecretAccess } from './scheduler/secret-supply.ts';

export interface NodePolicy extends NodeOptions {
  /** Default 1. */
  readonly maxRebooting?: number | undefined;
}

export interface ControlPlaneOptions {
  readonly backend: Backend;
  readonly context: Context;
  /** Unique to this process. */
  readonly identity: string;
  /** A standby takes over within this time. */
  readonly ttlSeconds: number;
  /** More work for the leader alone. Each task is started afresh for every term, and runs until its signal is aborted. */
  readonly leaderTasks?: readonly LeaderTask[];
  /** Where secrets are read, and how they are sealed. Without it, a Unit that has one waits. */
  readonly secrets?: SecretAccess | undefined;
  readonly policy?: NodePolicy | undefined;
}

/** Stands for election and, while it leads, runs the controllers. Returns once the signal is aborted. */
export function runControlPlane(options: ControlPlaneOptions, signal: AbortSignal): Promise<void> {
  const { backend, context, identity, ttlSeconds, leaderTasks = [], secrets = { sources: {}, seal } } = options;
  const { policy = {} } = options;
  const { nodes, nodeControl } = backend;
  // Each term starts from empty caches, so nothing that an earlier one believed carries over.
  const lead = (term: Term, leading: AbortSignal): Promise<void> => {
    const caches = new Caches(backend.store, context, (signal) => term.confirmStore(signal));
    const confirmLead = leadConfirmer(backend.store, identity, term);
    const directory = new Directory(caches);
    const parts = [
      new Scheduler(caches, context, term, backend, secrets),
      new ListWriter(caches, context, term, directory),
      ...(backend.services ? [new SliceWriter(caches, context, term, directory, backend.services)] : []),
      new MachineController(caches, context, term, new NodeWitness(nodeControl, context, policy.honorTaints)),
      ...(nodes ? [new NodeController(caches, context, confirmLead, nodes, nodeControl, policy)] : []),
      new RebootController(caches, context, confirmLead, nodeControl, policy.maxRebooting ?? 1),
      caches,
    ];
    return runTogether(leading, [
      ...parts.map(
        (part): Task =>
          (running) =>
            part.run(running),
      ),
      ...leaderTasks.map(
        (task): Task =>
          (running) =>
            task(running, confirmLead),
      ),
    ]);
  };
  const leaseSeconds = Math.max(1, Math.floor((ttlSeconds * 2) / 3));
  const features = FEATURES.filter((feature) => feature !== FILES_FROM_FEATURE || backend.configMaps);
  const annotations = { [LEADER_VERSION]: VERSION, [LEADER_FEATURES]: features.join(',') };
  return campaign(backend.store, context, { identity, leaseSeconds, annotations, lead }, signal);
}
