import type { Command } from 'commander';
import { applyObjects } from '../../apply/apply.ts';
import { type Change, describeChange } from '../../apply/changes.ts';
import { badRename } from '../../apply/renames.ts';
import { addApplyOptions, readApplyRequest } from '../apply-options.ts';
import { addStoreOptions, withBackend } from '../connect.ts';
import { print, warn } from '../terminal.ts';

export function define(command: Command): void {
  addStoreOptions(addApplyOptions(command)).action(async () => {
    const request = await readApplyRequest(command);
    const hooks = { random: Math.random, report };
    await withBackend(command, ({ store }, signal) => applyObjects(store, request, hooks, signal), { create: true });
  });
}

function report(change: Change): void {
  print(describeChange(change));
  const bad = badRename(change);
  if (bad) warn(bad.reason);
}
