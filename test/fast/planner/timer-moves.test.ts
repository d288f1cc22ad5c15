import { expect, it } from 'vitest';
import { unitDraft } from '../../support/objects.ts';
import { PacedCluster } from '../../support/paced-cluster.ts';

const FIRED = '2030-01-01T00:00:01Z';
const SEEN = '2030-01-01T00:00:02Z';
const FINAL = '2030-01-01T00:00:03Z';

/** A timer and its job on machine `a`, under a leader that changes at every step. */
function ticking(more = '', spec = {}) {
  const cluster = new PacedCluster();
  cluster.tamper = (status, { spec: { machine, unitName } }) =>
    machine === 'a' && unitName.endsWith('.timer')
      ? { ...status, lastTrigger: FIRED, ticksSince: status.outcome === 'Unloaded' ? FINAL : SEEN }
      : status;
  const update = { minReadySeconds: 0 };
  cluster.apply(
    unitDraft('tick.timer', { content: `[Timer]\nOnCalendar=hourly\n${more}`, update, ...spec }),
    unitDraft('tick.service', {
      content: '[Service]\nType=oneshot\nExecStart=/bin/true',
      desiredState: 'loaded',
      placement: { machineOf: ['tick.timer'] },
    }),
  );
  cluster.onStep = () => cluster.changeLeader();
  return cluster;
}

it.each(['move', 'fence'])('a drained %s timer stops first, and its ticks and its job go with it', (onMachineLoss) => {
  const cluster = ticking('', { onMachineLoss }).machine('a', { drain: true });
  expect(cluster.actions.map(({ type, spec }) => `${type} ${spec.machine} ${spec.moving ?? ''}`.trim())).toEqual(
    ['update a true', 'delete a true', 'create b'].flatMap((each) => [each, each]),
  );
  expect(cluster.specs('tick.timer')).toMatchObject([{ ticksSince: FINAL, lastTrigger: FIRED }]);
  expect(cluster.scheduling('tick.timer').inTransit).toBeUndefined();
});

it.each([
  ['Persistent=true', SEEN],
  ['', undefined],
])('a failover makes up for ticks only with Persistent=: "%s"', (more, ticksSince) => {
  const cluster = ticking(more).machine('a', { lost: true });
  expect(cluster.specs('tick.timer')).toMatchObject([{ machine: 'b', ticksSince, lastTrigger: FIRED }]);
});

it('a timer that moves again before it has reported passes on what it was given', () => {
  const cluster = ticking().machine('a', { drain: true }).machine('b', { lost: true });
  expect(cluster.specs('tick.timer')).toMatchObject([{ machine: 'c', ticksSince: FINAL, lastTrigger: FIRED }]);
});

it('but not after an older agent has run it, which tells nothing of its ticks', () => {
  const older = { agent: { features: [] } };
  const cluster = ticking().machine('b', older).machine('a', { drain: true });
  cluster.machine('b', { ...older, drain: true });
  expect(cluster.specs('tick.timer')).toMatchObject([{ machine: 'c', ticksSince: undefined }]);
});

it('a timer that is unloaded and started again begins afresh', () => {
  const cluster = ticking().edit('tick.timer', { desiredState: 'inactive' });
  cluster.edit('tick.timer', { desiredState: 'launched' });
  expect(cluster.specs('tick.timer')).toMatchObject([{ ticksSince: undefined, lastTrigger: undefined }]);
});

it('and so does one that moves while it is stopped', () => {
  const cluster = ticking().edit('tick.timer', { desiredState: 'loaded' }).machine('a', { drain: true });
  cluster.edit('tick.timer', { desiredState: 'launched' });
  expect(cluster.specs('tick.timer')).toMatchObject([{ machine: 'b', ticksSince: undefined, lastTrigger: undefined }]);
});

it('many timers fail over with a status that stays small', () => {
  const cluster = new PacedCluster({ a: {} });
  const timers = unitDraft('tick@.timer', { content: '[Timer]\nOnCalendar=hourly', replicas: 250 });
  cluster.tamper = (status) => ({ ...status, lastTrigger: FIRED });
  cluster.apply(timers).machine('b');
  cluster.onStep = () =>
    expect(cluster.scheduling(timers.metadata.name).inTransit?.length ?? 0).toBeLessThanOrEqual(100);
  const specs = cluster.machine('a', { lost: true }).specs(timers.metadata.name);
  expect(specs).toMatchObject(Array(250).fill({ machine: 'b', lastTrigger: FIRED }));
});

it.each([
  ['web.socket', '[Socket]\nListenStream=80'],
  ['web.path', '[Path]\nPathExists=/x'],
])('%s still starts on its new machine before it stops on the old', (name, content) => {
  const cluster = new PacedCluster().apply(unitDraft(name, { content })).machine('a', { drain: true });
  expect(cluster.events).toEqual([`start ${name} on b`, `stop ${name} on a`]);
});
