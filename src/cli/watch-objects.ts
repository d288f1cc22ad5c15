import { timestamp } from '../crd/conditions.ts';
import type { Resource } from '../crd/resource.ts';
import { keyOf } from '../crd/resource.ts';
import { scoped } from '../runtime/wait.ts';
import type { Store } from '../store/store.ts';
import { select, type Target } from './find.ts';
import { follow } from './follow.ts';
import { isDataFormat, printData } from './output-option.ts';
import { print } from './terminal.ts';
import { sortObjects, VIEWS } from './views/columns.ts';
import { formatTable } from './views/text.ts';

/** Prints the objects, and then each change, until it is interrupted or its reader leaves. */
export async function watchObjects(
  store: Store,
  target: Target,
  output: string | undefined,
  interrupted: AbortSignal,
): Promise<void> {
  const { kind, names } = target;
  const show = changePrinter(target, output);
  const readerLeft = new Error('standard output is closed');
  let shown = new Map<string, Resource>();
  await scoped(interrupted, async (signal, abort) => {
    process.stdout.once('error', () => abort(readerLeft));
    for await (const objects of follow(store, kind, signal)) {
      const all = [...objects.values()];
      const chosen = names.length > 0 ? names.flatMap((name) => objects.get(name) ?? select(kind, name, all)) : all;
      const current = new Map(chosen.map((object) => [object.metadata.name, object]));
      const isNew = ({ metadata }: Resource): boolean =>
        shown.get(metadata.name)?.metadata.resourceVersion !== metadata.resourceVersion;
      const deleted = [...shown.values()].filter(({ metadata }) => !current.has(metadata.name));
      await show(sortObjects([...current.values()].filter(isNew)), deleted);
      shown = current;
    }
  }).catch((error) => {
    if (error !== readerLeft && !interrupted.aborted) throw error;
  });
}

type ChangePrinter = (changed: readonly Resource[], deleted: readonly Resource[]) => Promise<void>;

function changePrinter({ kind }: Target, output: string | undefined): ChangePrinter {
  const wide = output === 'wide';
  const { headings, row } = VIEWS[kind];
  const widths: number[] = [];
  return async (changed, deleted) => {
    if (isDataFormat(output)) {
      const deletionTimestamp = timestamp(new Date());
      const marked = deleted.map((each) => ({ ...each, metadata: { ...each.metadata, deletionTimestamp } }));
      for (const object of [...changed, ...marked]) {
        if (output === 'yaml') print('---');
        await printData(output, object);
      }
    } else if (output === 'name') {
      for (const object of [...changed, ...deleted]) print(keyOf(object));
    } else {
      const rows = [...changed.map((each) => row(each, wide)), ...deleted.map((each) => row(each, wide, true))];
      if (widths.length === 0) rows.unshift(headings(wide));
      if (rows.length > 0) print(formatTable(rows, widths));
    }
  };
}
