import { expect, test } from 'vitest';
import { DirtyUnits } from '../../../src/planner/state/dirty-units.ts';
import { takeScope } from '../../../src/planner/state/scope.ts';
import { unitDraft } from '../../support/objects.ts';
import { PlannedCluster, stored } from '../../support/planned-cluster.ts';

function restingUntil(time: number) {
  const cluster = PlannedCluster.of({ a: {} });
  cluster.apply(unitDraft('web.service'));
  const { state } = cluster.dryRun;
  state.dirty.reportsWaitUntil = time;
  const [{ name, assignment }] = state.assignments();
  return { dryRun: cluster.dryRun, state, name, assignment };
}

test("while the scheduler rests, an agent's report waits and a new Unit does not", () => {
  const { dryRun, state, name, assignment } = restingUntil(100);
  state.setAssignment(name, { ...assignment, status: { ...assignment.status, outcome: 'Failed' } }, 1);
  expect(state.nextPlanAt(1)).toBe(100);
  dryRun.put(stored(unitDraft('db.service')));
  expect([state.nextPlanAt(2), takeScope(state, 2).units]).toEqual([2, ['db']]);
  expect([state.nextPlanAt(3), takeScope(state, 100).units, state.nextPlanAt(100)]).toEqual([100, ['web'], Infinity]);
});

test('an Assignment that is deleted or edited does not wait for the rest to end', () => {
  for (const edit of [() => undefined, (old) => ({ ...old, spec: { ...old.spec, desiredState: 'loaded' } })]) {
    const { state, name, assignment } = restingUntil(100);
    state.setAssignment(name, edit(assignment), 1);
    expect([state.nextPlanAt(1), takeScope(state, 1).units]).toEqual([1, ['web']]);
  }
});

test('a large plan for few reports is deferred, and whoever awaits it hears when it is made', () => {
  const dirty = new DirtyUnits();
  const weights = { huge: 30_000, victim: 100 };
  const costs = {
    weightOf: (unit) => weights[unit] ?? 3,
    companionsOf: (unit) => (unit === 'partner' ? ['victim'] : []),
    compare: () => 0,
  };
  const take = (now) => [...dirty.take(now, costs, false)];
  dirty.addReported('huge');
  expect(take(0)).toEqual(['huge']);
  dirty.setRequeue('waiter', { wantsRoom: true, awaits: new Set(['victim']), pendingReasons: new Map() });
  dirty.addReported('victim');
  expect([take(1), dirty.dueAt(1)]).toEqual([[], 6000]);
  dirty.add('partner');
  expect([take(2), take(3), dirty.dueAt(3)]).toEqual([['partner', 'victim'], ['waiter'], Infinity]);
});
