import { describe, expect, test } from 'vitest';
import { planFiles } from '../../../src/controllers/agent/files/plan.ts';
import { observeRun } from '../../../src/controllers/agent/run/observe.ts';
import { inStartOrder } from '../../../src/controllers/agent/run/ordering.ts';
import { planRun } from '../../../src/controllers/agent/run/plan.ts';
import { residentOf } from '../../../src/controllers/agent/state/admission.ts';
import { nameOf, type UnitRecord } from '../../../src/controllers/agent/state/records.ts';
import { idleRun, type Run, runSchema } from '../../../src/controllers/agent/state/run.ts';
import type { UnitState } from '../../../src/systemd/systemd.ts';
import { parseWorkload } from '../../../src/unit/workload.ts';
import { FENCED, SERVICE } from '../../support/agent-desk.ts';

const JOB = '[Service]\nType=oneshot\nExecStart=/bin/true\n';

function record({ unitName = 'web.service', content = SERVICE, spec = {}, run = {} as Partial<Run> }): UnitRecord {
  const revision = { unitName, content };
  const workload = parseWorkload(revision);
  const usual = { machine: 'a', unit: 'web', desiredState: 'launched', onMachineLoss: 'move' } as const;
  return {
    format: 1,
    assignment: {
      name: 'web.0',
      uid: 'u',
      generation: 1,
      version: 1,
      spec: { ...usual, unitName, revision: workload.revisionName, ...spec },
    },
    seen: { store: 's', era: 0, tenure: 't' },
    revision,
    paths: [],
    settled: true,
    vitals: { of: '', restarts: 0, seenRestarts: 0, untried: false },
    run: { ...idleRun(workload, {}, 'boot'), launched: true, phase: 'running', invocation: 'one', ...run },
  };
}

const state = (fields: Partial<UnitState>): UnitState => ({
  ...{ id: 'web.service', loadState: 'loaded', activeState: 'inactive', subState: 'dead', job: '', fragmentPath: '' },
  ...{ invocationID: '', result: 'success', exit: undefined, restarts: 0, lastEvent: undefined, ends: [], ...fields },
});

/** The task, or else how the run stands, after one look at systemd. */
function decide(given: Parameters<typeof record>[0], seen: Partial<UnitState>) {
  const before = record(given);
  const run = observeRun(before, state(seen), false, { bootID: 'boot', uptime: 10_000 });
  const free = { stored: undefined, stray: false, nudged: false, forbids: () => undefined, awaits: () => undefined };
  const plan = planRun({ record: { ...before, run }, state: state(seen), uptime: 10_000, ...free });
  return plan.task?.type ?? plan.run.ending?.kind ?? plan.run.phase;
}

describe('what an agent finds when it comes back', () => {
  const requested = { run: { phase: 'requested' } } as const;
  const [same, next] = ['one', 'two'].map((invocationID) => ({ activeState: 'active', invocationID }));
  const failed = { activeState: 'failed', result: 'signal', invocationID: 'one' };

  test.each([
    ['a restart that never reached systemd is asked for again', requested, same, 'restart'],
    ['a restart that is under way is waited for', requested, { ...same, job: 'restart' }, 'requested'],
    ['a restart that happened is not repeated', requested, next, 'running'],
    ['a restart that happened and failed is not repeated', requested, { ...failed, invocationID: 'two' }, 'Failed'],
    ['a service that is simply gone counts as stopped by hand', {}, {}, 'start'],
    ['a service that failed stays so', {}, failed, 'Failed'],
    ['a fenced service that failed may have been killed by the fence', { spec: FENCED }, failed, 'start'],
    ['a job that was seen running and left no failure succeeded', { content: JOB }, {}, 'Succeeded'],
    ['a job that was never seen running is not tried again', { content: JOB, ...requested }, {}, 'Interrupted'],
    ['a unit that the boot started is adopted', { run: { bootID: 'earlier' } }, next, 'running'],
  ] as const)('%s', (_, given, seen, decision) => {
    expect(decide(given, seen)).toBe(decision);
  });
});

test('starts follow After=, Before= and triggers, and a cycle loses no unit', () => {
  const units = {
    'app.service': `[Unit]\nAfter=db.service\n${SERVICE}`,
    'db.service': SERVICE,
    'disk.service': `[Unit]\nBefore=db.service\n${SERVICE}`,
    'app.socket': '[Socket]\nListenStream=80\n',
    'x.service': `[Unit]\nAfter=y.service\n${SERVICE}`,
    'y.service': `[Unit]\nAfter=x.service\n${SERVICE}`,
  };
  const ordered = inStartOrder(Object.entries(units).map(([unitName, content]) => record({ unitName, content })));
  expect(ordered.map(nameOf)).toEqual([
    'disk.service',
    'db.service',
    'app.socket',
    'app.service',
    'y.service',
    'x.service',
  ]);
});

test.each([
  ['Succeeded', 0],
  ['Started', 1],
])('after a reboot, a job that the store records as %s is %i of the residents', (state, residents) => {
  const job = record({ content: JOB, run: { launched: false, phase: 'idle' } });
  const assignment = { spec: job.assignment.spec, status: { job: { digest: job.run.digest, state } } };
  expect(residentOf(job, assignment)).toHaveLength(residents);
});

test('a run of format 1 is read without a stray ending, and keeps one that belongs to its phase', () => {
  const ending = { kind: 'Failed', message: 'exit-code' };
  const read = (phase) => runSchema.parse({ ...record({}).run, phase, ending }).ending;
  expect(['idle', 'claimed', 'running'].map(read)).toEqual([undefined, undefined, undefined]);
  expect(['requested', 'stopped', 'ended'].map(read)).toEqual([ending, ending, ending]);
});

test('a restart that another revision overtakes does not count for the one that asked for it', () => {
  const asked = record({ run: { phase: 'requested' } });
  const revise = (from: UnitRecord, to: UnitRecord, seen: Partial<UnitState>) => {
    const { spec, uid } = to.assignment;
    return planFiles({
      ...{ record: from, assignment: { metadata: { uid, generation: 2 }, spec }, state: state(seen) },
      ...{ authority: 'full', seen: from.seen, workload: () => parseWorkload(to.revision) },
      ...{ supply: () => ({}), ports: () => ({}) },
    }).record;
  };
  const other = record({ content: `${SERVICE}Nice=1\n` });
  const overtaken = revise(asked, other, { activeState: 'deactivating', invocationID: 'one', job: 'restart' });
  const started = { activeState: 'active', invocationID: 'two' };
  expect(decide({ run: revise(overtaken, asked, started).run }, started)).toBe('restart');
});
