/**
 * Moves the embedded store to etcd. The order of the steps keeps at most one of the two usable, wherever they are cut
 * short: claim the target, freeze the source, copy, mark the source as copied, open the target.
 */
import { hanging, LinesError, messageOf } from '../crd/errors.ts';
import { NEVER } from './abortable.ts';
import type { Arrival, Occupancy } from './etcd/arrival.ts';
import type { Contents, Departure } from './sqlite/departure.ts';

/** Returns how many objects it has copied, or undefined if the store had arrived before. */
export async function migrate(source: Departure, target: Arrival, signal: AbortSignal): Promise<number | undefined> {
  const { identity, move } = await source.inspect();
  const copiedBefore = move?.copied ?? false;
  if (move?.copied && move.to !== target.description) {
    throw new Error(`${source.description} has already moved to ${move.to}`);
  }
  const found = await target.inspect(identity.id, signal);
  if (copiedBefore && found.state === 'arrived') return undefined;
  assertVacant(source, target, found, copiedBefore);

  const claim = await target.claim(identity.id, found.state === 'unfinished' ? found.claim : undefined, signal);
  let contents: Contents;
  let frozen = false;
  try {
    await source.freeze(target.description, move);
    frozen = true;
    contents = await source.contents();
    await target.fill(claim, contents.records, signal);
    await source.markCopied(target.description);
  } catch (error) {
    if (copiedBefore) throw unfinished(source, error);
    // The cluster waits for the thaw, so that comes first.
    const thawed = frozen ? await succeeds(source.thaw()) : !move;
    const emptied = await succeeds(target.abandon(claim, NEVER));
    throw failure(
      error,
      thawed ? `${source.description} is in use as before` : `${source.description} may still be frozen`,
      ...(emptied ? [] : [`${target.description} may hold a part of the copy, which the next attempt replaces`]),
    );
  }
  // No thaw after this: a write that seems to fail may have opened the target.
  await target.open(claim, identity, contents.revision, signal).catch((error: unknown) => {
    throw unfinished(source, error);
  });
  return contents.records.length;
}

/**
 * Puts a frozen store back into use. If it was copied in full, `vacate` must first make sure that the copy is not in
 * use. Returns where it was going, or undefined if it is not frozen.
 */
export async function undoMigration(
  source: Departure,
  vacate: (to: string, storeID: string) => Promise<void>,
): Promise<string | undefined> {
  const { identity, move } = await source.inspect();
  if (!move) return undefined;
  // Takes the say from a migration that still runs.
  await source.freeze(move.to, move);
  if (move.copied) await vacate(move.to, identity.id);
  await source.thaw();
  return move.to;
}

function assertVacant(source: Departure, target: Arrival, found: Occupancy, copiedBefore: boolean): void {
  if (copiedBefore && found.state !== 'unfinished') {
    throw new Error(
      `${source.description} has moved to ${target.description}, but is no longer there; \`flotilla migrate --undo\` brings it back as it was then`,
    );
  }
  if (found.state === 'taken' || found.state === 'arrived') {
    const what = found.state === 'taken' ? `the key ${found.key}` : 'another copy of this store';
    throw new Error(`${target.description} is not empty: it holds ${what}. Name a prefix that nothing uses yet`);
  }
}

function unfinished(source: Departure, error: unknown): Error {
  return failure(error, `${source.description} stays frozen: run the same command again`);
}

function failure(error: unknown, ...consequences: string[]): Error {
  return new LinesError(hanging([messageOf(error), ...consequences]));
}

function succeeds(step: Promise<void>): Promise<boolean> {
  return step.then(
    () => true,
    () => false,
  );
}
