import { type Command, Option } from 'commander';
import { etcdSettings } from '../../config/etcd-settings.ts';
import { Exit, usageError } from '../../config/exit.ts';
import { messageOf } from '../../crd/errors.ts';
import { Arrival } from '../../store/etcd/arrival.ts';
import { parseEtcdURL } from '../../store/etcd/url.ts';
import { migrate, undoMigration } from '../../store/migration.ts';
import { Departure } from '../../store/sqlite/departure.ts';
import { addStoreOptions } from '../connect.ts';
import { type EmbeddedStore, embeddedStoreOf, interruptibly } from '../embedded-store.ts';
import { inform, oneLine, print } from '../terminal.ts';
import { counted } from '../views/text.ts';

interface Options {
  readonly to?: string;
  readonly undo?: true;
  readonly force?: true;
}

const BY_EXPORT = 'move other stores with `flotilla export --sources --bindings` and `flotilla apply`';

export function define(command: Command): void {
  command
    .description(
      'Move the embedded store to an empty etcd prefix, with no unit restarted. The file is frozen; restart what uses it with the new --store.',
    )
    .option('--to <url>', 'etcd://HOST:PORT[,HOST:PORT][/PREFIX], or etcds://; the etcd options apply to it')
    .addOption(new Option('--undo', 'put the frozen file back into use').conflicts('to'))
    .addOption(new Option('--force', 'with --undo, do not check that the copy in etcd is gone').conflicts('to'));
  addStoreOptions(command).action(async ({ to, undo, force }: Options) => {
    if (to === undefined && !undo) throw usageError('give --to etcd://HOST:PORT, or --undo');
    const store = await embeddedStoreOf(command, { etcd: BY_EXPORT, kubernetes: BY_EXPORT });
    const source = new Departure(store.path, store.timeoutMs);
    await interruptibly((signal) =>
      to === undefined ? moveBack(store, source, force, signal) : move(store, source, to, signal),
    ).finally(() => source.close());
  });
}

async function move(store: EmbeddedStore, source: Departure, to: string, signal: AbortSignal): Promise<void> {
  const location = parseEtcdURL(to);
  if ('problem' in location) throw usageError(`--to: ${location.problem}`);
  await withTarget(store, to, async (target) => {
    const count = await migrate(source, target, signal);
    const what = count === undefined ? 'has already moved' : `has moved, with ${counted(count, 'object')},`;
    print(oneLine(`${source.description} ${what} to ${target.description}`));
    inform(`now restart whatever used the file with --store ${target.description}`);
  });
}

async function moveBack(
  store: EmbeddedStore,
  source: Departure,
  force: Options['force'],
  signal: AbortSignal,
): Promise<void> {
  const left = await undoMigration(source, async (to, storeID) => {
    if (!force) await withTarget(store, to, (target) => vacate(target, storeID, signal));
  });
  print(oneLine(`${source.description} ${left === undefined ? 'is not frozen' : 'is in use again'}`));
}

/** Two usable stores with one ID would each start the units of the other's machines. */
async function vacate(target: Arrival, storeID: string, signal: AbortSignal): Promise<void> {
  const found = await target.inspect(storeID, signal).catch((error: unknown) => {
    throw new Exit(1, messageOf(error), '  if nothing uses that store, and nothing will again, add --force');
  });
  if (found.state === 'unfinished') await target.abandon(found.claim, signal);
  if (found.state === 'arrived') {
    throw new Error(`${target.description} still holds this store: stop the servers that use it, and delete its keys`);
  }
}

async function withTarget(
  { settings, timeoutMs }: EmbeddedStore,
  url: string,
  work: (target: Arrival) => Promise<void>,
): Promise<void> {
  const target = new Arrival({ ...(await etcdSettings(url, settings)), timeoutMs });
  await work(target).finally(() => target.close());
}
