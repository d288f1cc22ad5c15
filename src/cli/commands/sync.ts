import type { Command } from 'commander';
import { type Change, describeChange, isNews } from '../../apply/changes.ts';
import { usageError } from '../../config/exit.ts';
import { identityOfLocation, Syncer } from '../../controllers/sync/sync.ts';
import { LinesError, messageOf } from '../../crd/errors.ts';
import { DEFAULT_INTERVAL_SECONDS, type SourceSpec } from '../../crd/source.ts';
import { systemClock } from '../../runtime/clock.ts';
import { type Context, noLog, noMetrics } from '../../runtime/context.ts';
import { sleep } from '../../runtime/wait.ts';
import { addPruneOptions } from '../apply-options.ts';
import { addStoreOptions, backendOf } from '../connect.ts';
import { durationOption } from '../duration-option.ts';
import { inform, print, warn } from '../terminal.ts';

interface SyncFlags extends SourceSpec {
  readonly once?: boolean;
  readonly interval: number;
}

const context: Context = { clock: systemClock, log: noLog, metrics: noMetrics, random: Math.random };

export function define(command: Command): void {
  command
    .requiredOption('--repo <url>', 'the repository, as git would be given it')
    .option('--ref <ref>', "a branch, tag or commit (default: the remote's HEAD)")
    .option('--path <dir>', 'the folder to apply, with the folders inside it (default: the top)')
    .option('--once', 'sync once and exit')
    .addOption(durationOption('--interval', 'how often to fetch', `${DEFAULT_INTERVAL_SECONDS}s`));
  addStoreOptions(addPruneOptions(command)).action(async (flags: SyncFlags) => {
    const id = identityOf(flags);
    // Not withBackend, which gives up on a store that is down: a continuous sync waits for it.
    const { store } = await backendOf(command, { create: true });
    const report = (change: Change): void => {
      if (flags.once || isNews(change)) print(describeChange(change));
    };
    const syncer = new Syncer(store, context, id, flags, { report, warn });
    const stopped = new AbortController();
    for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stopped.abort(new Error('interrupted')));
    try {
      await (flags.once ? syncOnce(syncer, stopped.signal) : keepSyncing(syncer, flags.interval, stopped.signal));
    } finally {
      await Promise.all([syncer.close(), store.close()]);
    }
  });
}

async function syncOnce(syncer: Syncer, signal: AbortSignal): Promise<void> {
  const result = await syncer.sync(signal);
  if (result.failure) throw new LinesError(result.message.split('\n'));
  print(`synced commit ${result.commit}`);
}

/** Says each outcome once, not at every fetch. */
async function keepSyncing(syncer: Syncer, intervalMs: number, signal: AbortSignal): Promise<void> {
  try {
    for (let said = ''; ; await sleep(context.clock, intervalMs, signal)) {
      const result = await syncer.sync(signal);
      const outcome = result.failure ? `error: ${result.message}` : `synced commit ${result.commit}`;
      if (outcome !== said && result.failure) inform(...outcome.split('\n'));
      else if (outcome !== said) print(outcome);
      said = outcome;
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}

function identityOf(flags: SyncFlags): string {
  // An unset shell variable must not turn `--ref "$TAG" --prune` into a sync of another commit.
  for (const flag of ['ref', 'path'] as const) if (flags[flag] === '') throw usageError(`--${flag} is empty`);
  try {
    return identityOfLocation(flags);
  } catch (error) {
    throw usageError(`--${messageOf(error)}`);
  }
}
