import type { Command } from 'commander';
import { addStoreOptions, withBackend } from '../connect.ts';
import { editObjects, setUnitFields } from '../editing.ts';

// A suspended Unit is never Ready, so there is no --wait.
export function define(command: Command): void {
  addStoreOptions(command)
    .argument('<unit...>', "a Unit's name or its systemd name")
    .action(async (names: string[]) => {
      const change = setUnitFields('suspended', { suspend: true });
      await withBackend(command, ({ store }, signal) => editObjects(store, names, change, signal));
    });
}
