import type { Command } from 'commander';
import { listDeclarable } from '../../apply/apply.ts';
import { exportObjects } from '../../apply/export.ts';
import { formatDocuments, inKeyOrder } from '../../apply/format.ts';
import { problemOf } from '../../apply/merge-object.ts';
import { keyOf } from '../../crd/resource.ts';
import { addStoreOptions, withBackend } from '../connect.ts';
import { warn } from '../terminal.ts';

export function define(command: Command): void {
  command.option('--sources', 'also print Sources, with any credentials in their URLs');
  addStoreOptions(command).action(async ({ sources }: { sources?: boolean }) => {
    const all = exportObjects(await withBackend(command, ({ store }, signal) => listDeclarable(store, signal)));
    const objects = all.filter(({ kind }) => sources || kind !== 'Source');
    if (all.length === 0) warn('the store holds nothing to export; is --store right?');
    if (objects.length < all.length) warn('Sources are left out; --sources adds them');
    for (const object of objects) {
      const problem = problemOf(object);
      if (problem) warn(`${keyOf(object)} is printed, but apply will refuse it: ${problem}`);
    }
    process.stdout.write(formatDocuments(objects.map(inKeyOrder)));
  });
}
