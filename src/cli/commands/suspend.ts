import type { Command } from 'commander';
import { addStoreOptions, withBackend } from '../connect.ts';
import { editObjects, setUnitFields } from '../editing.ts';
import { SUSPENDABLE, sourcesIn, suspendSources } from '../suspending.ts';

// A suspended Unit is never Ready, so there is no --wait.
export function define(command: Command): void {
  addStoreOptions(command)
    .argument('<unit...>', SUSPENDABLE)
    .action(async (names: string[]) => {
      const change = setUnitFields('suspended', { suspend: true });
      const sources = sourcesIn(names);
      await withBackend(command, async ({ store }, signal) => {
        await (sources ? suspendSources(store, sources, true, signal) : editObjects(store, names, change, signal));
      });
    });
}
