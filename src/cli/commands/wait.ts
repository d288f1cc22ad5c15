import type { Command } from 'commander';
import { usageError } from '../../config/exit.ts';
import { addStoreOptions, withBackend } from '../connect.ts';
import { findObjects } from '../find.ts';
import { sortObjects } from '../views/columns.ts';
import { addTimeoutOption, untilReady, type WaitFlags, waitFor } from '../waiting.ts';

export function define(command: Command): void {
  command
    .description('Wait until Units are Ready. A failed Unit may heal, so only an invalid one ends the wait early.')
    .argument('[unit...]', "a Unit's name, its systemd name, or the name of one of its instances")
    .option('--all', 'wait for every Unit');
  addStoreOptions(addTimeoutOption(command, '60s')).action((names: string[], flags: WaitFlags & { all?: true }) => {
    if (names.length > 0 === Boolean(flags.all)) throw usageError('give either the names of Units or --all');
    return withBackend(command, async ({ store }, signal) => {
      const units = flags.all
        ? sortObjects((await store.list('Unit', {}, signal)).items)
        : await findObjects(store, { kind: 'Unit', names }, signal, { byInstance: true });
      if (units.length === 0) throw new Error(`${store.description} has no Units to wait for`);
      await waitFor(store, units, untilReady, flags, signal);
    });
  });
}
