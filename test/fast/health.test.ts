import { describe, expect, test } from 'vitest';
import { unitView } from '../../src/api/dashboard/views.ts';
import { foremost } from '../../src/api/fleet/placements.ts';
import { RESTART } from '../../src/crd/annotations.ts';
import { healthConditions } from '../../src/crd/conditions.ts';
import { instanceHealth, unitHealth } from '../../src/crd/health.ts';
import { isFinished } from '../../src/crd/job.ts';
import { REQUESTS } from '../../src/crd/requests.ts';
import { decode } from '../../src/crd/resource.ts';
import { UnitKind } from '../../src/crd/unit.ts';
import { isUp, viewUnit } from '../../src/planner/state/unit-view.ts';
import { argoHealth } from '../support/kube-objects.ts';
import { unitDraft } from '../support/objects.ts';
import { requires } from '../support/tools.ts';

const assignment = (status, spec = {}) => ({
  metadata: { generation: 2 },
  spec: { revision: 'r', desiredState: 'launched', ...spec },
  status: status && { observedGeneration: 2, bootID: 'boot', outcome: 'Ready', revision: 'r', ...status },
});
const job = (state, more = {}) => ({ job: { digest: 'd', state }, ...more });

describe('an instance', () => {
  test.each([
    ['is reported Ready in this boot', assignment({}), 'boot', 'Ready'],
    ['has no report', assignment(undefined), 'boot', 'Pending'],
    ['was Ready at an earlier generation', assignment({ observedGeneration: 1 }), 'boot', 'Pending'],
    ['was Ready before a reboot', assignment({}), 'next', 'Pending'],
    ['failed before a reboot', assignment({ outcome: 'Failed' }), 'next', 'Failed'],
    ['was Ready on a machine that is lost', assignment({}), undefined, 'Unknown'],
    ['is retired', assignment({}, { desiredState: 'inactive' }), 'boot', 'Stopping'],
    ['is retired on a machine that is lost', assignment({}, { desiredState: 'inactive' }), undefined, 'Unknown'],
    [
      'is a job that is rejected beside an old record',
      assignment(job('Succeeded', { outcome: 'Failed' })),
      'boot',
      'Failed',
    ],
    ['is unloaded', assignment({ outcome: 'Unloaded' }, { desiredState: 'inactive' }), undefined, 'Unloaded'],
    ['is a job that succeeded on a lost machine', assignment(job('Succeeded')), undefined, 'Ready'],
    ['is a job that failed on a lost machine', assignment(job('Failed', { outcome: 'Failed' })), undefined, 'Failed'],
    ['is a job that is to run again', assignment(job('Succeeded'), { restart: 'now' }), undefined, 'Unknown'],
    [
      'is a job that waits beside an old record',
      assignment(job('Succeeded', { outcome: 'Pending' })),
      'boot',
      'Pending',
    ],
  ])('that %s', (_, object, bootID, state) => {
    expect(instanceHealth(object, bootID).state).toBe(state);
  });

  test('is not Ready in another state than its Unit wants, nor by the record of another run', () => {
    const wanted = { desiredState: 'launched', digest: 'd' };
    expect(instanceHealth(assignment({}, { desiredState: 'loaded' }), 'boot', wanted).state).toBe('Pending');
    const done = assignment(job('Succeeded'));
    expect(['d', 'other'].map((digest) => instanceHealth(done, undefined, { ...wanted, digest }).state)).toEqual([
      'Ready',
      'Unknown',
    ]);
  });

  test('serves while its process runs, on any revision', () => {
    const statuses = [undefined, {}, { outcome: 'Failed', activeState: 'active' }, { outcome: 'Failed' }];
    expect(statuses.map((status) => instanceHealth(assignment(status), 'boot').serving)).toEqual([
      false,
      true,
      true,
      false,
    ]);
  });

  test.each([
    ['runs', { activeState: 'active' }, {}, 'Ready converged serving available'],
    [
      'fails its probe',
      { outcome: 'Pending', reason: 'ProbeFailing', activeState: 'active', serving: false },
      {},
      'Pending converged down',
    ],
    [
      'is up between two crashes of a loop',
      { outcome: 'Failed', reason: 'CrashLoop', activeState: 'active', serving: false },
      {},
      'Failed converged down',
    ],
    ['has yet to take a change', { observedGeneration: 1, activeState: 'active' }, {}, 'Pending serving'],
    [
      'has not been reported on since it was adopted',
      { observedGeneration: 1, outcome: 'Pending', reason: 'Held' },
      { adopted: { hold: 'token' } },
      'Pending',
    ],
    [
      'has failed since it was adopted',
      { outcome: 'Failed', activeState: 'failed' },
      { adopted: { hold: 'token' } },
      'Failed down',
    ],
    ['was skipped under an older agent', { reason: 'ConditionNotMet' }, {}, 'Failed down'],
    ['is a global copy that was skipped', { reason: 'ConditionNotMet' }, { global: true }, 'Skipped converged down'],
    [
      'is a job that was skipped',
      job('Succeeded', { reason: 'ConditionNotMet' }),
      {},
      'Ready converged serving available',
    ],
    [
      'is a job whose trigger has failed it since',
      job('Succeeded', { outcome: 'Failed', reason: 'LastRunFailed' }),
      {},
      'Failed converged down',
    ],
    ['waits for its trigger', { reason: 'Idle' }, { desiredState: 'loaded' }, 'Ready converged serving available'],
    ['was stopped', {}, { desiredState: 'loaded' }, 'Ready converged available'],
  ])('that %s is judged so', (_, status, spec, expected) => {
    const { state, ...words } = instanceHealth(assignment(status, spec), 'boot');
    expect([state, ...Object.keys(words).filter((word) => words[word])].join(' ')).toBe(expected);
  });

  test('serves nobody on a machine that is lost, and is available only after minReadySeconds', () => {
    expect(instanceHealth(assignment({}), undefined)).toMatchObject({ converged: false, serving: false, down: false });
    const after = (readyMs) =>
      instanceHealth(assignment({}), 'boot', undefined, { readyMs, minReadyMs: 2000 }).available;
    expect([after(1999), after(2000)]).toEqual([false, true]);
  });

  test('takes no room once the run that is asked for has ended', () => {
    const specs = [{}, { revision: 'next' }, { restart: 'now' }, { desiredState: 'loaded' }];
    expect(specs.map((spec) => isFinished(assignment(job('Failed'), spec)))).toEqual([true, false, false, false]);
    expect(isFinished(assignment(job('Started')))).toBe(false);
  });

  test("counts for fleet's API where it is wanted, and then where it is Ready", () => {
    const [retired, starting, ready] = [
      { assignment: assignment({}, { desiredState: 'inactive' }), ready: false },
      { assignment: assignment({}), ready: false },
      { assignment: assignment({}), ready: true },
    ];
    expect(foremost([retired, starting])).toBe(starting);
    expect(foremost([starting, ready])).toBe(ready);
  });
});

describe.runIf(requires('lua5.4'))('the commands, dependsOn, the dashboard and Argo CD agree on a Unit', () => {
  const ARGO = { ready: 'Healthy', working: 'Progressing', stalled: 'Degraded' };

  test.each([
    ['that is Ready', 'ready', {}, 'ready'],
    ['that has stalled', 'stalled', {}, 'stalled'],
    ['that was edited since', 'ready', { generation: 2 }, 'working'],
    ['whose restart request is unseen', 'ready', { requested: 'b', seen: 'a' }, 'working'],
    ['that stalled before its restart request', 'stalled', { requested: 'b' }, 'working'],
    ['whose restart request is carried out', 'ready', { requested: 'b', seen: 'b' }, 'ready'],
    ...REQUESTS.flatMap((key) => [
      [`whose ${key} is unseen`, 'ready', { key, requested: 'b', seen: 'a' }, 'working'],
      [`whose ${key} is carried out`, 'ready', { key, requested: 'b', seen: 'b' }, 'ready'],
    ]),
  ])('%s', async (_, reported, { generation = 1, key = RESTART, requested, seen }, state) => {
    const scheduling = key === RESTART ? { restart: seen } : { requests: { [key]: seen } };
    const conditions = healthConditions({ state: reported, reason: 'Why', message: '' }, undefined, 1, new Date());
    const unit = {
      ...unitDraft('web.service'),
      metadata: { name: 'web', uid: 'u', generation, annotations: requested && { [key]: requested } },
      status: { observedGeneration: 1, serving: 1, conditions, scheduling },
    };
    const entry = decode(UnitKind, unit);
    expect([unitHealth(unit).state, unitView(entry).state]).toEqual([state, state]);
    expect(isUp(viewUnit(entry, undefined))).toBe(state === 'ready');
    expect((await argoHealth(unit)).status).toBe(ARGO[state]);
  });
});
