/** What the other managed units on the host mean for the start of one. */
import { changeOf } from '../../../unit/change.ts';
import { requiredUnits } from '../../../unit/traits.ts';
import { isJob, parseWorkload, unitsNamed } from '../../../unit/workload.ts';
import { failed, pending, refused, type StatusUpdate } from '../state/reasons.ts';
import { isLaunched, nameOf, type UnitRecord } from '../state/records.ts';
import { neededBy, triggeredBy } from './ordering.ts';

export interface Neighbours {
  readonly record: (name: string) => UnitRecord | undefined;
  /** Whether it is assigned here, and nothing is known to keep it from being loaded in a moment. */
  readonly isArriving: (name: string) => boolean;
  readonly isTriggered: (name: string) => boolean;
  /** The units whose Conflicts= name this one. */
  readonly conflictedBy: (name: string) => readonly string[];
  /** A unit that is being removed, and has not taken too long over it. */
  readonly departing: () => string | undefined;
}

/** How long additions wait for a removal. One that hangs must block nothing. */
const DEPARTURE_MS = 10_000;
/** A unit that was started no longer than this before another's removal may have been meant to replace it. */
const SUCCESSION_MS = 30_000;

export function isDeparting({ assignment, stopping, paths }: UnitRecord, uptime: number): boolean {
  const stops = assignment.spec.desiredState === 'inactive' && paths.length > 0 && stopping?.attempts === 1;
  return stops && uptime < stopping.firstAt + DEPARTURE_MS;
}

/** Whether it failed while the removed unit still had its port or its lock, and deserves one more start. */
export function mayHaveCollided(record: UnitRecord, removed: UnitRecord): boolean {
  const { run, revision } = record;
  const hasFailed =
    run.launched && run.phase === 'ended' && run.ending.kind === 'Failed' && !isJob(parseWorkload(revision));
  const sibling = revision.unitName === removed.revision.unitName;
  return (
    hasFailed && !sibling && (run.startedAt ?? -Infinity) >= (removed.stopping?.firstAt ?? Infinity) - SUCCESSION_MS
  );
}

/** It lacked one of these units. Or it is a trigger, and failed when its service reached the start limit. */
export function mayBeMendedBy(record: UnitRecord, installed: ReadonlySet<string>): boolean {
  const kind = record.run.ending?.kind;
  if (kind === 'NotStarted') return neededBy(record).some((name) => installed.has(name));
  return kind === 'Failed' && installed.has(triggeredBy(record) ?? '');
}

export function named(record: UnitRecord, ...keys: string[]): string[] {
  return keys.flatMap((key) => unitsNamed(parseWorkload(record.revision), nameOf(record), 'Unit', key));
}

/** Starting a unit pulls in what it requires. That must not undo a stop, revive a failed unit or repeat a job. */
export function awaited(record: UnitRecord, neighbours: Neighbours): StatusUpdate | undefined {
  const name = nameOf(record);
  const arriving = [...neededBy(record), ...named(record, 'Wants', 'After')].find(neighbours.isArriving);
  if (arriving) return pending('WaitingForLoad', `waits for ${arriving} to be loaded`);
  const required = requiredUnits(name, parseWorkload(record.revision).entries);
  for (const other of [...required, ...named(record, 'PartOf')].flatMap((each) => neighbours.record(each) ?? [])) {
    if (nameOf(other) === name) continue;
    const ordered = named(record, 'After').includes(nameOf(other)) || named(other, 'Before').includes(name);
    const why =
      whyHalted(other, neighbours) ?? (required.includes(nameOf(other)) ? whyUnusable(other, ordered) : undefined);
    if (why) return pending('WaitingForUnit', `waits for ${nameOf(other)}, which ${why}`);
  }
  // It may need the port or the lock that the other gives up.
  const departing = record.run.phase === 'idle' ? neighbours.departing() : undefined;
  return (
    rivalry(record, neighbours) ?? (departing ? pending('WaitingForStop', `waits for ${departing} to stop`) : undefined)
  );
}

function whyHalted(record: UnitRecord, { isTriggered }: Neighbours): string | undefined {
  const { run, assignment } = record;
  const { desiredState, stop, suspended } = assignment.spec;
  if (suspended && run.phase === 'stopped') return 'is suspended';
  const stopped = desiredState === 'loaded' && (run.launched || (stop !== undefined && !isTriggered(nameOf(record))));
  return stopped ? 'is stopped' : undefined;
}

function whyUnusable({ run, assignment: { spec }, revision }: UnitRecord, ordered: boolean): string | undefined {
  const workload = parseWorkload(revision);
  if (spec.desiredState === 'inactive') return 'is being removed';
  if (run.phase === 'claimed') return 'is about to run';
  if (ordered && isJob(workload) && isLaunched(spec) && run.phase !== 'ended') return 'has not ended';
  const over = run.phase === 'ended' && ['Failed', 'Exited', 'Interrupted'].includes(run.ending.kind);
  // One that is about to be restarted has failed for the last time.
  if (over && !changeOf(run, spec, workload)) return 'has failed';
  return isJob(workload) && run.ending?.kind === 'NotStarted' ? 'cannot start' : undefined;
}

/** Of two units with systemd's own Conflicts=, the one that runs stays. A job is meant to stop the other for a while. */
function rivalry(record: UnitRecord, neighbours: Neighbours): StatusUpdate | undefined {
  const name = nameOf(record);
  if (isJob(parseWorkload(record.revision))) return undefined;
  const rival = [...named(record, 'Conflicts'), ...neighbours.conflictedBy(name)]
    .flatMap((other) => (other === name ? [] : (neighbours.record(other) ?? [])))
    .find(({ run }) => run.launched && (run.phase === 'running' || run.phase === 'requested'));
  if (!rival) return undefined;
  if (!isLaunched(rival.assignment.spec) || isJob(parseWorkload(rival.revision)))
    return pending('WaitingForStop', `waits for ${nameOf(rival)}, which conflicts, to stop`);
  const { global, machineOf } = record.assignment.spec;
  const mayMove = record.vitals?.untried && !global && !machineOf?.length;
  return (mayMove ? refused : failed)('Conflict', conflictWith(nameOf(rival)));
}

export function conflictWith(other: string): string {
  return `it would stop ${other}, since one of the two has Conflicts= on the other`;
}

/** The managed units that systemd would start along with this one, and must not. */
export function shunnedBy(record: UnitRecord, neighbours: Neighbours): Set<string> {
  const reached = new Set([record]);
  for (const each of reached)
    for (const other of named(each, 'Requires', 'BindsTo', 'Wants').flatMap((name) => neighbours.record(name) ?? []))
      if (nameOf(other) !== nameOf(record)) reached.add(other);
  const mustNotStart = (other: UnitRecord): boolean => {
    const { spec } = other.assignment;
    const runsOnce = isJob(parseWorkload(other.revision)) && isLaunched(spec);
    return runsOnce || spec.desiredState === 'inactive' || whyHalted(other, neighbours) !== undefined;
  };
  return new Set([...reached].slice(1).filter(mustNotStart).map(nameOf));
}
