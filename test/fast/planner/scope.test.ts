import { expect, test } from 'vitest';
import { unitDraft } from '../../support/objects.ts';
import { PlannedCluster, stored } from '../../support/planned-cluster.ts';

function restingUntil(time: number) {
  const cluster = PlannedCluster.of({ a: {} });
  cluster.apply(unitDraft('web.service'));
  const { state } = cluster.dryRun;
  state.reportsWaitUntil = time;
  const [{ name, assignment }] = state.assignments();
  return { dryRun: cluster.dryRun, state, name, assignment };
}

test("while the scheduler rests, an agent's report waits and a new Unit does not", () => {
  const { dryRun, state, name, assignment } = restingUntil(100);
  state.setAssignment(name, { ...assignment, status: { ...assignment.status, outcome: 'Failed' } }, 1);
  expect(state.nextPlanAt(1)).toBe(100);
  dryRun.put(stored(unitDraft('db.service')));
  expect([state.nextPlanAt(2), state.takeScope(2)]).toEqual([2, ['db']]);
  expect([state.nextPlanAt(3), state.takeScope(100), state.nextPlanAt(100)]).toEqual([100, ['web'], Infinity]);
});

test('an Assignment that is deleted or edited does not wait for the rest to end', () => {
  for (const edit of [() => undefined, (old) => ({ ...old, spec: { ...old.spec, desiredState: 'loaded' } })]) {
    const { state, name, assignment } = restingUntil(100);
    state.setAssignment(name, edit(assignment), 1);
    expect([state.nextPlanAt(1), state.takeScope(1)]).toEqual([1, ['web']]);
  }
});
