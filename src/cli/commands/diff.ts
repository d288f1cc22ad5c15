import type { Command } from 'commander';
import { listDeclarable } from '../../apply/apply.ts';
import { planChanges, subjectOf } from '../../apply/changes.ts';
import { diffOf } from '../../apply/diff.ts';
import { badRename } from '../../apply/renames.ts';
import { Exit } from '../../config/exit.ts';
import { linesOf } from '../../crd/errors.ts';
import { keyOf } from '../../crd/resource.ts';
import { summarizeEdit } from '../../planner/preview/edit-summary.ts';
import { NoSuchStore } from '../../store/store.ts';
import { addApplyOptions, readApplyRequest } from '../apply-options.ts';
import { addStoreOptions, withBackend } from '../connect.ts';
import { oneLine, print, warn } from '../terminal.ts';

export function define(command: Command): void {
  command.description(
    'Show what apply would change in the objects. Exits 0 if nothing, 1 if something, 2 on an error.',
  );
  addStoreOptions(addApplyOptions(command)).action(async () => {
    const diffs = await findDiffs(command).catch((error) => Promise.reject(new Exit(2, ...linesOf(error))));
    for (const diff of diffs) print(diff);
    if (diffs.length > 0) throw new Exit(1);
  });
}

async function findDiffs(command: Command): Promise<string[]> {
  const { drafts, policy } = await readApplyRequest(command);
  const stored = await withBackend(command, ({ store }, signal) => listDeclarable(store, signal)).catch(
    (error: unknown) => {
      if (!(error instanceof NoSuchStore)) throw error;
      // `apply` would create it, so everything is new.
      warn(error.message);
      return [];
    },
  );
  return planChanges(drafts, stored, policy).flatMap((change) => {
    const diff = diffOf(change);
    if (!diff || subjectOf(change).kind !== 'Unit') return diff ?? [];
    const key = keyOf(subjectOf(change));
    const summary = badRename(change)?.reason ?? `${key}: ${summarizeEdit(change.before, change.after)}`;
    // `patch` and its like pass over what stands before a header.
    return `# ${oneLine(summary)}\n${diff}`;
  });
}
