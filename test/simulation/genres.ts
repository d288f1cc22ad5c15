/** Which events a seed draws from, and which invariants must survive them. */
import { ABRUPT_EDITS, finishedEdit, PACED_EDITS } from './edits.ts';
import { AGENT_RESTARTS, CONTROLLER_FAULTS, changeVersion, type Event, MACHINE_FAULTS } from './faults.ts';
import * as checks from './invariants.ts';
import { lateCreate, unseenReturn } from './races.ts';
import { TAMPERING } from './tampering.ts';
import { UNIT_NAMES } from './workload.ts';

export interface Genre {
  readonly name: string;
  readonly events: readonly Event[];
  readonly invariants: readonly checks.Invariant[];
  /** Whether the events may begin before the workload is up. */
  readonly coldStart?: boolean;
  /** How many events, if they take so long that the usual number is too many. */
  readonly length?: number;
  /** What the seed would otherwise leave to chance. */
  readonly always?: 'signed' | 'mixed versions';
}

const loseStore: Event = async (story) => {
  const { world, backup } = story;
  const wipe = story.chance(0.5);
  if (wipe) world.store.wipe();
  else world.store.restore(backup);
  await world.clock.advance(story.pick([0, 100, 20_000]));
  if (story.chance(0.5)) await world.apply(...UNIT_NAMES.map((name) => story.author.draft(name)));
  return wipe ? 'the store was wiped' : 'the store was restored';
};

const FAULTS = [...CONTROLLER_FAULTS, ...AGENT_RESTARTS, ...MACHINE_FAULTS];
const SAFETY = [
  checks.fencedRunsOnce,
  checks.conflictsHold,
  checks.waitRunsOnce,
  checks.onlyMovesOverlap,
  checks.jobRunsOnce,
  checks.onlyFaultyMachinesAreLost,
  checks.dependencyServesFirst,
  checks.readyMeansRunning,
];

/** The stronger invariants hold only while some kinds of event are absent, so a seed picks a genre first. */
export const GENRES: readonly Genre[] = [
  {
    name: 'faults',
    events: FAULTS,
    coldStart: true,
    invariants: [...SAFETY, checks.nothingStopsNeedlessly, checks.noSecondCopy, checks.waitStays],
  },
  {
    name: 'faults and edits',
    events: [...FAULTS, ...PACED_EDITS, ...ABRUPT_EDITS],
    coldStart: true,
    invariants: SAFETY,
  },
  {
    name: 'rollouts',
    events: [...CONTROLLER_FAULTS, ...AGENT_RESTARTS, ...PACED_EDITS, ...PACED_EDITS],
    invariants: [...SAFETY, checks.paceHolds, checks.waitStays],
  },
  { name: 'faults and edits', events: [...MACHINE_FAULTS, ...PACED_EDITS, ...ABRUPT_EDITS], invariants: SAFETY },
  {
    name: 'a lost store',
    events: [loseStore, ...AGENT_RESTARTS],
    invariants: [checks.fencedRunsOnce, checks.conflictsHold, checks.holdStopsNothing],
  },
  {
    name: 'races',
    events: [lateCreate, lateCreate, unseenReturn, unseenReturn, ...CONTROLLER_FAULTS, ...PACED_EDITS],
    length: 5,
    invariants: [...SAFETY, checks.waitStays],
  },
  {
    name: 'upgrades and rollbacks',
    events: [changeVersion, changeVersion, changeVersion, finishedEdit],
    always: 'mixed versions',
    invariants: [...SAFETY, checks.versionChangeGoesUnnoticed],
  },
  {
    name: 'tampering',
    events: [...TAMPERING, ...TAMPERING, ...TAMPERING, ...FAULTS, ...PACED_EDITS],
    always: 'signed',
    invariants: [...SAFETY, checks.onlySignedStarts],
  },
];
