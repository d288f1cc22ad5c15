import { describe, expect, test } from 'vitest';
import { causeOf } from '../../../src/controllers/agent/run/cause.ts';
import { SERVICE } from '../../support/agent-desk.ts';
import { agentWorld } from '../../support/agent-world.ts';

const WEB = 'web.service';
const RESTARTING = `${SERVICE}Restart=always\nRestartSec=0\n`;
const SERVER = '[Service]\nExecStart=/bin/answer 80 200\n';
const JOB = '[Service]\nType=oneshot\nExecStart=/bin/sleep 20\n';
const http = { httpGet: { port: 80 } };

async function probed(probes, fields = {}) {
  const world = await agentWorld();
  const revision = await world.desk.publish({ unitName: WEB, content: SERVER, ...probes });
  await world.assign(WEB, { revision, ...fields });
  return world;
}

describe('crashes', () => {
  test.each([
    [4000, 'CrashLoop'],
    [120_000, 'CrashLoop'],
    [86_400_000 / 100, undefined],
  ])('that come every %i ms make it %s, just before the next too', async (intervalMs, reason) => {
    const { launch, host, clock, desk } = await agentWorld();
    await launch(WEB, { content: RESTARTING });
    for (let count = 0; count < 4; count++) {
      host.systemd.endProcess(WEB, 1);
      await clock.advance(intervalMs);
    }
    expect([desk.status(WEB).reason, desk.status(WEB).serving]).toEqual([reason, reason === undefined]);
    await clock.advance(300_000);
    expect(desk.status(WEB)).toMatchObject({ outcome: 'Ready', serving: true, restarts: 4 });
    expect(desk.status(WEB).failures).toBeUndefined();
  });

  test('stay a loop across a restart of the agent, and are forgotten with the revision', async () => {
    const { assign, launch, clock, desk, killAgent, startAgent } = await agentWorld();
    await assign(WEB, { content: '[Service]\nExecStart=sh -c "sleep 9; exit 1"\nRestart=always\n' });
    await clock.advance(26_000);
    await killAgent();
    await startAgent();
    expect(desk.status(WEB)).toMatchObject({ reason: 'CrashLoop', activeState: 'active' });
    await launch(WEB, { content: SERVICE });
    expect(desk.status(WEB).restarts).toBeUndefined();
  });

  test('of which one is followed by a long pause are a failure', async () => {
    const { assign, clock, desk } = await agentWorld();
    const status = await assign(WEB, { content: '[Service]\nExecStart=/bin/false\nRestart=always\nRestartSec=600\n' });
    await clock.advance(3000);
    expect([status.outcome, desk.status(WEB).outcome]).toEqual(['Pending', 'Failed']);
  });

  test.each([
    [{ result: 'oom-kill', exit: { status: 9, killed: true } }, 'killed for lack of memory (oom-kill), signal 9'],
    [{ result: 'exit-code', exit: { status: 15, killed: true } }, 'exit-code'],
    [
      { result: 'core-dump', exit: { status: 11, killed: true }, command: 'ExecStart=a' },
      'core-dump, signal 11 (ExecStart=a)',
    ],
  ])('have a cause: %j', (end, message) => {
    expect(causeOf(end).message).toBe(message);
  });
});

describe('probes', () => {
  test('count to their thresholds', async () => {
    const exec = { command: ['test', '-e', '/run/well'] };
    const { host, clock, desk } = await probed({
      readinessProbe: { exec, successThreshold: 2, initialDelaySeconds: 30 },
    });
    const after = async (ms) => {
      await clock.advance(ms);
      return desk.status(WEB).reason;
    };
    await host.files.write('/run/well', '');
    expect([await after(35_000), await after(5000)]).toEqual(['Probing', undefined]);
    await host.files.remove('/run/well');
    expect([await after(25_000), await after(5000)]).toEqual([undefined, 'ProbeFailing']);
  });

  test('restart a unit that keeps hanging ever less often', async () => {
    const { host, clock, desk, starts } = await probed({ livenessProbe: { ...http, periodSeconds: 1 } });
    for (let second = 0; second < 600; second++) {
      host.systemd.freeze(WEB);
      await clock.advance(1000);
    }
    // At once, and then after 5, 10, 20, 40, 80, 160 and 160 s.
    expect(starts(WEB)).toBe(9);
    expect(desk.status(WEB)).toMatchObject({ reason: 'CrashLoop', restarts: 8 });
  });

  test('that cannot run leave the last finding, and say so', async () => {
    const { host, clock, desk, starts } = await probed({ readinessProbe: http, livenessProbe: http });
    host.probeFault = 'no proxy';
    await clock.advance(120_000);
    expect(desk.status(WEB)).toMatchObject({
      outcome: 'Ready',
      warnings: Array(2).fill(expect.stringContaining('no proxy')),
    });
    host.probeFault = undefined;
    await clock.advance(30_000);
    expect([desk.status(WEB).warnings, starts(WEB)]).toEqual([undefined, 1]);
  });

  test('are those of the revision that runs, while another is staged', async () => {
    const { desk, assign, clock, starts, host } = await probed({ livenessProbe: http });
    const next = { unitName: WEB, content: SERVER.replace('80', '81'), livenessProbe: { httpGet: { port: 81 } } };
    await assign(WEB, { revision: await desk.publish(next), staged: true });
    await clock.advance(120_000);
    expect(starts(WEB)).toBe(1);
    host.systemd.freeze(WEB);
    await clock.advance(240_000);
    expect([starts(WEB), desk.status(WEB).revision]).toEqual([2, desk.assignment(WEB).spec.revision]);
  });

  test('restart no suspended unit', async () => {
    const { host, clock, desk, starts, assign } = await probed({ livenessProbe: http });
    await assign(WEB, { suspended: true });
    host.systemd.freeze(WEB);
    await clock.advance(120_000);
    expect([starts(WEB), desk.status(WEB).reason]).toEqual([1, 'Unresponsive']);
  });
});

describe('a requested run', () => {
  const loaded = { content: JOB, desiredState: 'loaded' } as const;

  test('comes after the one that is under way', async () => {
    const { launch, assign, host, clock, desk, events } = await agentWorld();
    await launch(WEB, loaded);
    host.systemd.enqueue('start', WEB);
    await assign(WEB, { run: 'now' });
    await clock.advance(30_000);
    expect(desk.status(WEB).runRequest).toEqual({ token: 'now', state: 'Started' });
    await clock.advance(60_000);
    expect([desk.status(WEB).runRequest.state, events.length]).toEqual(['Succeeded', 4]);
  });

  test('that a reboot cuts off has failed, and is not repeated', async () => {
    const { launch, assign, reboot, desk, starts } = await agentWorld();
    await launch(WEB, loaded);
    await assign(WEB, { run: 'now' });
    await reboot();
    expect([desk.status(WEB).runRequest.state, starts(WEB)]).toEqual(['Failed', 1]);
  });
});

describe('a launched job that something else starts too', () => {
  test('is left to end that run before it runs again', async () => {
    const { assign, host, clock, desk } = await agentWorld();
    await assign(WEB, { content: JOB });
    await clock.advance(30_000);
    host.systemd.enqueue('start', WEB);
    const { invocationID } = host.systemd.processes.get(WEB);
    await assign(WEB, { restart: 'now' });
    expect(host.systemd.processes.get(WEB).invocationID).toBe(invocationID);
    await clock.advance(60_000);
    expect(desk.status(WEB).job).toMatchObject({ restart: 'now', state: 'Succeeded' });
  });

  test('has failed only until such a run succeeds', async () => {
    const { assign, host, clock, desk } = await agentWorld();
    await assign(WEB, { content: JOB });
    host.systemd.endProcess(WEB, 1);
    await clock.advance(1000);
    expect(desk.status(WEB).outcome).toBe('Failed');
    host.systemd.enqueue('start', WEB);
    await clock.advance(30_000);
    expect(desk.status(WEB)).toMatchObject({ outcome: 'Ready', job: { state: 'Succeeded' } });
  });
});

test("a trigger's run that a power cut ends has failed", async () => {
  const { launch, host, settle, reboot, desk } = await agentWorld();
  await launch(WEB, { content: JOB, desiredState: 'loaded' });
  host.systemd.enqueue('start', WEB);
  await settle();
  await reboot();
  expect(desk.status(WEB)).toMatchObject({ outcome: 'Failed', message: expect.stringContaining('cut off') });
});

test('a job that waits to be retried has not failed, and a service that does is not Ready once launched', async () => {
  const { assign, host, clock, desk } = await agentWorld();
  const retried = 'ExecStart=/bin/false\nRestart=on-failure\nRestartSec=120\n';
  await assign('job.service', { content: `[Service]\nType=oneshot\n${retried}` });
  await assign(WEB, { content: `[Service]\n${retried}`, desiredState: 'loaded' });
  host.systemd.enqueue('start', WEB);
  await clock.advance(20_000);
  await assign(WEB, { desiredState: 'launched' });
  for (const name of ['job.service', WEB])
    expect(desk.status(name)).toMatchObject({ outcome: 'Pending', reason: 'Restarting' });
});

test('a change that a Condition stops stays a failure of a global unit through a reboot', async () => {
  const { launch, assign, reboot, desk } = await agentWorld();
  await launch(WEB, { global: true, persistent: true });
  await assign(WEB, { content: `[Unit]\nConditionPathExists=/absent\n${SERVICE}` });
  await reboot();
  expect(desk.status(WEB)).toMatchObject({ outcome: 'Failed', reason: 'ConditionNotMet' });
});

test('a unit that failed and was then stopped is as it should be', async () => {
  const { assign, launch, killAgent, startAgent, desk } = await agentWorld();
  await assign(WEB, { content: '[Service]\nExecStart=/bin/false\nRestart=always\n' });
  await launch(WEB, { desiredState: 'loaded' });
  await killAgent();
  await startAgent();
  expect(desk.status(WEB).outcome).toBe('Ready');
});
