import type { Command } from 'commander';
import { timestamp } from '../../crd/conditions.ts';
import { pluralOf } from '../../crd/kinds.ts';
import { KIND_NAMES, type Resource } from '../../crd/resource.ts';
import { scoped } from '../../runtime/wait.ts';
import type { Store } from '../../store/store.ts';
import { addStoreOptions, withBackend } from '../connect.ts';
import { findObjects, parseTarget, referenceTo, select, type Target } from '../find.ts';
import { follow } from '../follow.ts';
import { addOutputOption, isDataFormat, printData } from '../output-option.ts';
import { inform, print } from '../terminal.ts';
import { formatObjects, sortObjects, VIEWS } from '../views/columns.ts';
import { formatTable } from '../views/text.ts';

interface Flags {
  readonly output?: string;
  readonly watch?: true;
}

export function define(command: Command): void {
  command
    .argument('<kind>', KIND_NAMES.map(pluralOf).join(', '))
    .argument('[name...]', "an object's name; also a systemd name, or a machine's ID")
    .option('-w, --watch', 'go on to print each change');
  addStoreOptions(addOutputOption(command, 'wide', 'name')).action((kind: string, names: string[], flags: Flags) => {
    const target = parseTarget([kind, ...names]);
    return withBackend(command, ({ store }, signal) => (flags.watch ? watch : list)(store, target, flags, signal));
  });
}

async function list(store: Store, target: Target, { output }: Flags, signal: AbortSignal): Promise<void> {
  const { kind, names } = target;
  const items = sortObjects(
    names.length > 0
      ? await findObjects(store, target, signal, { byInstance: true })
      : (await store.list(kind, {}, signal)).items,
  );
  if (isDataFormat(output)) {
    // A Unit's name selects any number of Assignments or Revisions, so those stay a list even if there is one.
    const exact = ['Unit', 'Machine', 'Source'].includes(kind) || items[0]?.metadata.name === names[0];
    const all = output === 'json' ? { items } : { apiVersion: 'v1', kind: 'List', items };
    await printData(output, names.length === 1 && exact ? items[0] : all);
  } else if (items.length === 0) inform(`no ${pluralOf(kind)} in ${store.description}`);
  else print(output === 'name' ? items.map(referenceTo).join('\n') : formatObjects(kind, items, output === 'wide'));
}

async function watch(store: Store, target: Target, { output }: Flags, interrupted: AbortSignal): Promise<void> {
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
      for (const object of [...changed, ...deleted]) print(referenceTo(object));
    } else {
      const rows = [...changed.map((each) => row(each, wide)), ...deleted.map((each) => row(each, wide, true))];
      if (widths.length === 0) rows.unshift(headings(wide));
      if (rows.length > 0) print(formatTable(rows, widths));
    }
  };
}
