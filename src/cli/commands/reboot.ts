import type { Command } from 'commander';
import { checkLeaderSupports } from '../../apply/leader-features.ts';
import { usageError } from '../../config/exit.ts';
import { CANCEL_REBOOT } from '../../crd/annotations.ts';
import { REBOOT_FEATURE, reportedFeatures } from '../../crd/features.ts';
import {
  effectiveMetadata,
  type Machine,
  MachineKind,
  type MachineSpec,
  type MachineStatus,
} from '../../crd/machine.ts';
import { isOpen } from '../../crd/reboot.ts';
import { keyOf, readStatus } from '../../crd/resource.ts';
import { Collection } from '../../store/collection.ts';
import type { Store } from '../../store/store.ts';
import { addStoreOptions, withBackend } from '../connect.ts';
import { annotated, type Change, editObjects, requestToken, setMachineFields } from '../editing.ts';
import { findObjects } from '../find.ts';
import { parseSelector, type Selector } from '../selector.ts';
import { sortObjects } from '../views/columns.ts';
import { addWaitOptions, type Judge, judgeMachine, NO_CONTROLLER, type WaitFlags, waitFor } from '../waiting.ts';

interface Flags extends WaitFlags {
  readonly selector?: Selector;
  readonly cancel?: boolean;
}

const CANCEL: Change<MachineSpec, MachineStatus> = {
  kind: MachineKind,
  done: 'reboot called off',
  edit: (machine) => {
    const { reboot } = machine.status ?? {};
    // A request that no leader has taken up yet.
    const unseen = machine.spec.reboot !== undefined && machine.spec.reboot !== reboot?.request;
    return {
      ...(unseen && { spec: { ...machine.spec, reboot: reboot?.request } }),
      ...(isOpen(reboot) && annotated(machine, CANCEL_REBOOT, reboot?.requestedAt)),
    };
  },
  caution: ({ status }) =>
    status?.reboot?.phase === 'Rebooting' ? 'the host may have begun to reboot already' : undefined,
};

export function define(command: Command): void {
  addStoreOptions(addWaitOptions(command, '2h'))
    .argument('[machine...]', "a machine's name or ID")
    .option(
      '-l, --selector <selector>',
      'the machines whose metadata or labels match, such as region=eu',
      parseSelector,
    )
    .option('--cancel', 'call their reboots off; the queue then goes on without them')
    .action((given: string[], flags: Flags) => {
      const { selector, cancel } = flags;
      if (given.length > 0 === (selector !== undefined)) throw usageError('name the machines, or select them with -l');
      return withBackend(command, async ({ store }, signal) => {
        const names = selector ? await select(store, selector, signal) : given;
        if (cancel) return void (await editObjects(store, names, CANCEL, signal));
        await checkSupport(store, names, signal);
        const reboot = requestToken();
        const machines = await editObjects(store, names, setMachineFields('reboot requested', { reboot }), signal);
        await waitFor(store, machines, untilRebooted, flags, signal);
      });
    });
}

async function select(store: Store, matches: Selector, signal: AbortSignal): Promise<string[]> {
  const all = await new Collection(store, MachineKind).list({}, signal);
  const isMeant = (machine: Machine): boolean =>
    machine.status?.agent !== undefined && matches({ ...machine.metadata.labels, ...effectiveMetadata(machine) });
  const names = sortObjects(all.filter(isMeant)).map(({ metadata }) => metadata.name);
  if (names.length === 0)
    throw new Error('no machine matches the selector; `flotilla get machines` shows their metadata');
  return names;
}

async function checkSupport(store: Store, names: readonly string[], signal: AbortSignal): Promise<void> {
  for (const machine of await findObjects(store, { kind: 'Machine', names }, signal)) {
    const agent = readStatus(MachineKind, machine)?.agent;
    if (!agent) throw new Error(`${keyOf(machine)}: no agent has joined under this name`);
    if (!reportedFeatures(agent).includes(REBOOT_FEATURE))
      throw new Error(`${keyOf(machine)}: its agent is too old to reboot it, or drives a user's manager`);
  }
  await checkLeaderSupports(store, [{ feature: REBOOT_FEATURE, subject: 'reboot', what: 'the request' }], signal);
}

const untilRebooted: Judge = judgeMachine(({ spec, status }) => {
  const { reboot } = status ?? {};
  if (!reboot || (reboot.request !== spec.reboot && !isOpen(reboot))) return NO_CONTROLLER;
  if (reboot.phase === 'Done') return { state: 'done', message: 'rebooted' };
  if (reboot.phase === 'Cancelled') return { state: 'failed', message: 'the reboot was called off' };
  const message = [reboot.phase, reboot.message].filter(Boolean).join(': ');
  return { state: 'waiting', message };
});
