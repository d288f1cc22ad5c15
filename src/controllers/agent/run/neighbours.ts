/** What the other managed units on the host mean for the start of one. */
import { changeOf } from '../../../unit/change.ts';
import { isJob, parseWorkload, unitsNamed } from '../../../unit/workload.ts';
import { failed, pending, refused, type StatusUpdate } from '../state/reasons.ts';
import { isLaunched, nameOf, type UnitRecord } from '../state/records.ts';
import { neededBy, requiredBy } from './ordering.ts';

export interface Neighbours {
  readonly record: (name: string) => UnitRecord | undefined;
  /** Whether it is assigned here, and nothing is known to keep it from being loaded in a moment. */
  readonly isArriving: (name: string) => boolean;
  readonly isTriggered: (name: string) => boolean;
  /** The units whose Conflicts= name this one. */
  readonly conflictedBy: (name: string) => readonly string[];
  /** The units whose [Install] section has this one pull them in. */
  readonly members: (name: string) => readonly string[];
  /** A unit that is being removed, and has not taken too long over it. */
  readonly departing: () => string | undefined;
}

export function named(record: UnitRecord, ...keys: string[]): string[] {
  return keys.flatMap((key) => unitsNamed(parseWorkload(record.revision), nameOf(record), 'Unit', key));
}

/** Starting a unit pulls in what it requires. That must not undo a stop, revive a failed unit or repeat a job. */
export function awaited(record: UnitRecord, neighbours: Neighbours): StatusUpdate | undefined {
  const arriving = [...neededBy(record), ...named(record, 'Wants', 'After')].find(neighbours.isArriving);
  if (arriving) return pending('WaitingForLoad', `waits for ${arriving} to be loaded`);
  const hindrance = hindranceOf(record, neighbours, new Set());
  // It may need the port or the lock that the other gives up.
  const departing = !hindrance && record.run.phase === 'idle' ? neighbours.departing() : undefined;
  return departing ? pending('WaitingForStop', `waits for ${departing} to stop`) : hindrance;
}

/** What keeps it from starting, or else any unit that it requires, however indirectly. */
function hindranceOf(record: UnitRecord, neighbours: Neighbours, seen: Set<string>): StatusUpdate | undefined {
  const name = nameOf(record);
  seen.add(name);
  const required = requiredBy(record);
  for (const other of [...required, ...named(record, 'PartOf')].flatMap((each) => neighbours.record(each) ?? [])) {
    const otherName = nameOf(other);
    if (otherName === name) continue;
    const ordered = named(record, 'After').includes(otherName) || named(other, 'Before').includes(name);
    const needs = required.includes(otherName);
    const why = whyHalted(other, neighbours) ?? (needs ? whyUnusable(other, ordered) : undefined);
    const further =
      needs && !why && !seen.has(otherName) && !isLaunchedJob(other) ? hindranceOf(other, neighbours, seen) : undefined;
    if (why || further) return pending('WaitingForUnit', `waits for ${otherName}, which ${why ?? 'cannot start yet'}`);
  }
  return rivalry(record, neighbours);
}

function isLaunchedJob({ revision, assignment }: UnitRecord): boolean {
  return isJob(parseWorkload(revision)) && isLaunched(assignment.spec);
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
  const pulledInBy = (each: UnitRecord): string[] => [
    ...requiredBy(each),
    ...named(each, 'Wants'),
    ...unitsNamed(parseWorkload(each.revision), nameOf(each), 'Service', 'Sockets'),
    ...neighbours.members(nameOf(each)),
  ];
  const reached = new Map([[nameOf(record), record]]);
  for (const each of reached.values())
    for (const other of pulledInBy(each).flatMap((name) => neighbours.record(name) ?? []))
      if (!reached.has(nameOf(other))) reached.set(nameOf(other), other);
  const mustNotStart = (other: UnitRecord): boolean =>
    isLaunchedJob(other) ||
    other.assignment.spec.desiredState === 'inactive' ||
    Boolean(whyHalted(other, neighbours) ?? hindranceOf(other, neighbours, new Set([nameOf(record)])));
  return new Set([...reached.values()].slice(1).filter(mustNotStart).map(nameOf));
}
