/** Which events a seed draws from, and which invariants must survive them. */

import { AILMENTS, BAD_REVISIONS, lossMidRollout, PROBE_FAULTS } from './ailments.ts';
import * as edits from './edit-invariants.ts';
import { EDIT_WORKLOAD } from './edit-workload.ts';
import { ABRUPT_EDITS, drain, finishedEdit, PACED_EDITS } from './edits.ts';
import { AGENT_RESTARTS, CONTROLLER_FAULTS, changeVersion, type Event, MACHINE_FAULTS } from './faults.ts';
import { FIELD_EDITS } from './field-edits.ts';
import * as health from './health-invariants.ts';
import { healthWorkload } from './health-workload.ts';
import * as checks from './invariants.ts';
import { NODE_EVENTS } from './node-faults.ts';
import * as nodes from './node-invariants.ts';
import { nodeWorkload } from './node-workload.ts';
import { lateCreate, unseenReturn } from './races.ts';
import * as recovery from './recovery.ts';
import type { Story } from './story.ts';
import { losePort, SOURCE_FAULTS, SUPPLY_EDITS, strandReplica } from './supply-faults.ts';
import * as supplies from './supply-invariants.ts';
import { SUPPLY_WORKLOAD } from './supply-workload.ts';
import { TAMPERING } from './tampering.ts';
import { RECOVERY_WORKLOAD, UNIT_NAMES, type Workload } from './workload.ts';

export interface Genre {
  readonly name: string;
  readonly events: readonly Event[];
  readonly invariants: readonly checks.Invariant[];
  /** Its Units, if not the usual ones. `mixed`: some agents are of a release. */
  readonly workload?: (mixed: boolean, signed: boolean) => Workload;
  /** Given the story at its start, it returns a test of what else must come to rest. */
  readonly discrepancy?: (story: Story) => () => string | undefined;
  /** How long the user leaves things as they are after the last fault, so that the status has to own up to them. */
  readonly lingerMs?: number;
  /** How many times the usual time it may take to come to rest. */
  readonly patience?: number;
  /** What is not as it was, once every Unit is gone. */
  readonly remains?: (story: Story) => string | undefined;
  /** Whether the events may begin before the workload is up. */
  readonly coldStart?: boolean;
  /** How many events, if they take so long that the usual number is too many. */
  readonly length?: number;
  /** What the seed would otherwise leave to chance. */
  readonly always?: 'signed' | 'mixed versions' | 'this version';
}

const loseStore: Event = async (story) => {
  const { world, backup } = story;
  const wipe = story.chance(0.5);
  await story.faultInSteps(['the store'], wipe ? 'the store is wiped' : 'the store is restored', async () =>
    wipe ? world.store.wipe() : world.store.restore(backup),
  );
  await world.clock.advance(story.pick([0, 100, 20_000]));
  if (story.chance(0.5)) await world.apply(...UNIT_NAMES.map((name) => story.author.draft(name)));
  return undefined;
};

const FAULTS = [...CONTROLLER_FAULTS, ...AGENT_RESTARTS, ...MACHINE_FAULTS];
const SAFETY = [
  checks.fencedRunsOnce,
  checks.conflictsHold,
  checks.waitRunsOnce,
  recovery.waitStartsOnItsData,
  checks.onlyMovesOverlap,
  checks.jobRunsOnce,
  checks.onlyFaultyMachinesAreLost,
  checks.dependencyServesFirst,
  health.readyMeansServing,
];
const HEALTH = [
  checks.onlyMovesOverlap,
  checks.onlyFaultyMachinesAreLost,
  health.readyMeansServing,
  health.loopIsNotLastGood,
  health.loopWritesLittle,
  health.livenessSparesTheLiving,
  health.livenessRevivesTheFrozen,
  health.portsAreExclusive,
  health.requestRunsOnce,
  health.requestSucceedsTruly,
  health.failoverIsNotBlocked,
];

const EDITS = {
  workload: () => EDIT_WORKLOAD,
  always: 'this version',
  invariants: [
    edits.clients,
    edits.editsKeepThePace,
    edits.renamesNeverOverlap,
    edits.targetKeepsItsMembers,
    edits.ticksRunOnce,
  ],
} as const;

const RECOVERY = { workload: () => RECOVERY_WORKLOAD, always: 'this version', coldStart: true } as const;
const DATA = [recovery.waitStartsOnItsData, recovery.waitRunsOnceUnlessReleased, checks.fencedRunsOnce];

const SUPPLIED = {
  workload: () => SUPPLY_WORKLOAD,
  always: 'this version',
  discrepancy: supplies.supplyDiscrepancy,
} as const;
const SUPPLIES = [
  checks.fencedRunsOnce,
  supplies.secretsStayHidden,
  supplies.startsSupplied,
  supplies.badSuppliesAreNotInstalled,
  supplies.listsOnlyServing,
];

const ON_NODES = {
  workload: (_, signed) => nodeWorkload(signed),
  always: 'this version',
  patience: 3,
  discrepancy: nodes.nodeDiscrepancy,
  remains: nodes.changedFiles,
} as const;
const NODES = [nodes.hostsRecover, nodes.taintWaitsForUnits, nodes.taintKeepsAway, nodes.rebootsOnceInTurn];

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
    invariants: [checks.fencedRunsOnce, checks.conflictsHold, checks.holdStopsNothing, health.readyMeansServing],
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
  {
    name: 'ailments',
    workload: healthWorkload,
    events: [...AILMENTS, ...PROBE_FAULTS, ...AGENT_RESTARTS, drain, lossMidRollout],
    length: 8,
    lingerMs: 25_000,
    invariants: HEALTH,
  },
  {
    name: 'ailments and faults',
    workload: healthWorkload,
    events: [...AILMENTS, ...PROBE_FAULTS, ...FAULTS, drain, drain],
    lingerMs: 25_000,
    invariants: HEALTH,
  },
  {
    name: 'bad revisions',
    workload: healthWorkload,
    events: [
      ...BAD_REVISIONS,
      ...BAD_REVISIONS,
      ...PROBE_FAULTS,
      ...CONTROLLER_FAULTS,
      ...AGENT_RESTARTS,
      drain,
      drain,
      drain,
      drain,
    ],
    invariants: [...HEALTH, health.badRevisionCostsOne],
  },
  { ...EDITS, name: 'every field', events: [...FIELD_EDITS, drain], length: 14 },
  {
    ...EDITS,
    name: 'every field, and faults',
    events: [...FIELD_EDITS, ...CONTROLLER_FAULTS, ...AGENT_RESTARTS, drain, drain, drain],
    length: 14,
  },
  {
    ...RECOVERY,
    name: 'recoveries',
    events: [...recovery.RECOVERIES, ...recovery.RECOVERIES, ...AGENT_RESTARTS, drain, drain],
    invariants: [...DATA, checks.paceHolds],
  },
  {
    ...RECOVERY,
    name: 'recoveries, reinstalls and faults',
    events: [...recovery.RECOVERIES, ...recovery.RECOVERIES, ...FAULTS, ...Array(5).fill(recovery.reinstall)],
    length: 14,
    invariants: DATA,
  },
  {
    ...SUPPLIED,
    name: 'supplies',
    events: [
      ...SUPPLY_EDITS,
      ...SUPPLY_EDITS,
      ...SOURCE_FAULTS,
      ...AGENT_RESTARTS,
      CONTROLLER_FAULTS[0],
      drain,
      drain,
      drain,
    ],
    invariants: [
      ...SUPPLIES,
      checks.paceHolds,
      supplies.leavesBeforeItStops,
      supplies.keepsItsProgram,
      supplies.revertNeedsNoNetwork,
    ],
  },
  {
    ...SUPPLIED,
    name: 'supplies and faults',
    events: [...SUPPLY_EDITS, ...SOURCE_FAULTS, ...FAULTS, losePort, losePort, losePort, strandReplica, drain],
    invariants: SUPPLIES,
  },
  {
    ...ON_NODES,
    name: 'nodes',
    events: [...NODE_EVENTS, ...NODE_EVENTS, ...CONTROLLER_FAULTS, ...AGENT_RESTARTS],
    invariants: [...NODES, nodes.oneHostIsHarmed, nodes.rebootKeepsTheBudget, nodes.unattendedStays],
  },
  { ...ON_NODES, name: 'nodes and faults', events: [...NODE_EVENTS, ...FAULTS], invariants: NODES },
];
