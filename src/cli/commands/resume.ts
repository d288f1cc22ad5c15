import type { Command } from 'commander';
import { withBackend } from '../connect.ts';
import { addUnitWaitOptions, changeUnits, setUnitFields } from '../editing.ts';
import { SUSPENDABLE, sourcesIn, suspendSources } from '../suspending.ts';
import { untilSynced, type WaitFlags, waitFor } from '../waiting.ts';

export function define(command: Command): void {
  addUnitWaitOptions(command)
    .argument('<unit...>', SUSPENDABLE)
    .action((names: string[], flags: WaitFlags) => {
      const sources = sourcesIn(names);
      if (!sources) return changeUnits(command, names, setUnitFields('resumed', { suspend: undefined }));
      return withBackend(command, async ({ store }, signal) =>
        waitFor(store, await suspendSources(store, sources, undefined, signal), untilSynced, flags, signal),
      );
    });
}
