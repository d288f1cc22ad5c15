import type { Command } from 'commander';
import { listDeclarable } from '../../apply/apply.ts';
import { bindingsIn, exportObjects, hasNewerFields } from '../../apply/export.ts';
import { formatDocuments, inKeyOrder } from '../../apply/format.ts';
import { withKeepsakes } from '../../apply/keepsake.ts';
import { problemOf } from '../../apply/merge-object.ts';
import { keyOf, type Resource, readStatus } from '../../crd/resource.ts';
import { UnitKind } from '../../crd/unit.ts';
import { addStoreOptions, withBackend } from '../connect.ts';
import { warn } from '../terminal.ts';

export function define(command: Command): void {
  command.option('--sources', 'also print Sources, with any credentials in their URLs');
  command.option('--bindings', 'also print which host has the data of each wait instance, for a backup');
  addStoreOptions(command).action(async ({ sources, bindings }: { sources?: boolean; bindings?: boolean }) => {
    const stored = await withBackend(command, ({ store }, signal) => listDeclarable(store, signal));
    const all = withKeepsakes(exportObjects(stored, bindings), stored);
    const objects = all.filter(({ kind }) => sources || kind !== 'Source');
    if (all.length === 0) warn('the store holds nothing to export; is --store right?');
    if (objects.length < all.length) warn('Sources are left out; --sources adds them');
    if (!bindings && stored.some((each) => bindingsIn(each).length > 0))
      warn('where wait instances have their data is left out; --bindings adds it');
    for (const object of objects) {
      const problem = problemOf(object);
      if (problem) warn(`${keyOf(object)} is printed, but apply will refuse it: ${problem}`);
      if (hasNewerFields(object)) warn(`${keyOf(object)} has fields of a newer flotilla; restore it with that one`);
    }
    for (const object of stored.filter(isHeldBack))
      warn(`${keyOf(object)} is printed with a revision whose rollout failed; a new store would try it again`);
    process.stdout.write(formatDocuments(objects.map(inKeyOrder)));
  });
}

function isHeldBack(object: Resource): boolean {
  return object.kind === 'Unit' && readStatus(UnitKind, object)?.scheduling?.failedRollout !== undefined;
}
