import type { Command } from 'commander';
import { Exit } from '../config/exit.ts';
import { hanging, LinesError } from '../crd/errors.ts';
import { healthOf, INVALID, UNSEEN, unitHealth } from '../crd/health.ts';
import { type Machine, MachineKind } from '../crd/machine.ts';
import { decode, keyOf, type Resource, readStatus } from '../crd/resource.ts';
import { SourceKind } from '../crd/source.ts';
import { systemClock } from '../runtime/clock.ts';
import { TimeoutError, withTimeout } from '../runtime/wait.ts';
import type { Store } from '../store/store.ts';
import { durationOption } from './duration-option.ts';
import { follow } from './follow.ts';
import { inform, oneLine, print } from './terminal.ts';
import { firstOf } from './views/text.ts';

export interface Progress {
  readonly state: 'done' | 'waiting' | 'failed';
  readonly message: string;
  /** What the command exits with if this is a failure. Default 1. */
  readonly exitStatus?: number | undefined;
}

/** Is given the object as it is now, or nothing once it is deleted. */
export type Judge = (object: Resource | undefined) => Progress;

export interface WaitFlags {
  /** In milliseconds. */
  readonly timeout: number;
  readonly wait?: boolean;
}

export const DELETED: Progress = { state: 'failed', message: 'was deleted' };
export const NO_CONTROLLER: Progress = { state: 'waiting', message: UNSEEN.message };

export function addTimeoutOption(command: Command, fallback: string): Command {
  return command.addOption(durationOption('--timeout', 'how long to wait', fallback));
}

/** For commands that wait unless they are told not to. */
export function addWaitOptions(command: Command, fallback: string): Command {
  return addTimeoutOption(command.option('--no-wait', 'return once the request is stored'), fallback);
}

/** Watches objects of one kind until all are done at once. Shows progress, and on a failure or a timeout the reason. */
export async function waitFor(
  store: Store,
  objects: readonly Resource[],
  judge: Judge,
  { timeout, wait = true }: WaitFlags,
  interrupted: AbortSignal,
): Promise<void> {
  const kind = objects[0]?.kind;
  if (!kind || !wait) return;
  const tracked = objects.map((object): Tracked => ({ original: object }));
  const lines = (state: Progress['state']): string[] =>
    tracked.filter(({ progress }) => progress?.state === state).map(describe);
  const watch = async (signal: AbortSignal): Promise<void> => {
    for await (const current of follow(store, kind, signal)) {
      for (const each of tracked) track(each, current.get(each.original.metadata.name), judge);
      const failure = tracked.find(({ progress }) => progress?.state === 'failed')?.progress;
      if (failure) throw new Exit(failure.exitStatus || 1, ...hanging(firstOf(lines('failed'), 20)));
      if (tracked.every(({ progress }) => progress?.state === 'done')) return print(lines('done').join('\n'));
    }
  };
  try {
    await withTimeout(systemClock, timeout, interrupted, watch);
  } catch (error) {
    if (!(error instanceof TimeoutError)) throw error;
    const reasons = lines('waiting').length > 0 ? firstOf(lines('waiting'), 20) : [`${store.description} is silent`];
    const unseen = tracked.some(({ progress }) => progress?.message === UNSEEN.message);
    const hint = unseen ? ['is `flotilla server` running on this store?'] : [];
    throw new LinesError(hanging([`timed out after ${timeout / 1000}s:`, ...reasons, ...hint]));
  }
}

interface Tracked {
  readonly original: Resource;
  seen?: Resource | undefined;
  progress?: Progress;
}

function track(tracked: Tracked, object: Resource | undefined, judge: Judge): void {
  if (tracked.progress && tracked.seen === object) return;
  const before = tracked.progress?.message;
  tracked.seen = object;
  tracked.progress = judge(object?.metadata.uid === tracked.original.metadata.uid ? object : undefined);
  if (tracked.progress.state === 'waiting' && tracked.progress.message !== before) inform(describe(tracked));
}

function describe({ original, progress }: Tracked): string {
  return oneLine(`${keyOf(original)}: ${progress?.message}`);
}

/** Fails only on an invalid Unit: any other failure may heal. */
export const untilReady: Judge = (unit) => judgeUnit(unit, (reason) => reason === INVALID);

/** Fails as soon as the Unit is Stalled. */
export const untilRolledOut: Judge = (unit) => judgeUnit(unit, () => true);

function judgeUnit(unit: Resource | undefined, isFatal: (stalledReason: string) => boolean): Progress {
  if (!unit) return DELETED;
  const { state, reason, message } = unitHealth(unit);
  if (state === 'ready') return { state: 'done', message: message ? `Ready (${message})` : 'Ready' };
  if (reason === 'AwaitingPromotion') {
    const { name } = unit.metadata;
    const ways = `\`flotilla rollout promote ${name}\` goes on, \`flotilla rollout undo ${name}\` goes back`;
    return { state: 'waiting', message: `${reason}: ${message}; ${ways}` };
  }
  return { state: state === 'stalled' && isFatal(reason) ? 'failed' : 'waiting', message: message || reason };
}

/** Until a Source has applied its commit. Fails if that needs a new commit or spec. */
export const untilSynced: Judge = (source) => {
  if (!source) return DELETED;
  const { state, message } = healthOf({ ...source, status: readStatus(SourceKind, source) });
  return { state: state === 'ready' ? 'done' : state === 'stalled' ? 'failed' : 'waiting', message };
};

/** A judge that sees only valid Machines. */
export function judgeMachine(judge: (machine: Machine) => Progress, onceDeleted = DELETED): Judge {
  return (object) => {
    if (!object) return onceDeleted;
    const decoded = decode(MachineKind, object);
    return decoded.valid ? judge(decoded.object) : { state: 'failed', message: decoded.problem };
  };
}
