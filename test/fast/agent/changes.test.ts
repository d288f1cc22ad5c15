/** Changes under faults that a real host cannot be given at the right moment. test/hosts has the plain cases. */
import { describe, expect, test } from 'vitest';
import { HOLD_MS } from '../../../src/systemd/systemd.ts';
import { SERVICE, version } from '../../support/agent-desk.ts';
import { agentWorld } from '../../support/agent-world.ts';

const WEB = 'web.service';
const stopping = (n: number) => `${version(n)}ExecStop=/bin/true\n`;

/** Runs the story once for each of the agent's changes to the host, and kills the agent just before that one. */
async function atEveryCrash(prepare, change, check, options = {}) {
  for (let survived = 0, died = true; died; survived++) {
    const world = await agentWorld(options);
    await prepare(world);
    let left = survived;
    died = false;
    world.host.beforeChange = (what) => {
      if (what.includes('agent.json') || died || left-- > 0) return;
      died = true;
      void world.process.kill();
    };
    await change(world);
    world.host.beforeChange = () => {};
    await check(world, died);
    expect(died || survived > 3).toBe(true);
  }
}

describe('a revision that must stop under its own definition', () => {
  test('comes back by itself wherever its agent dies, and is updated when that returns', () =>
    atEveryCrash(
      (world) => world.launch(WEB, { content: stopping(1) }),
      (world) => world.assign(WEB, { content: stopping(2) }),
      async (world, died) => {
        await world.clock.advance(HOLD_MS);
        expect(world.host.running()).toEqual([WEB]);
        if (died) await world.startAgent();
        await world.clock.advance(10_000);
        expect(world.host.systemd.processes.get(WEB).content).toBe(stopping(2));
        expect(world.desk.status(WEB).outcome).toBe('Ready');
      },
    ));

  test('keeps its file through a stop that outlasts a hold, and starts once', async () => {
    const world = await agentWorld({ stopMs: 3 * HOLD_MS });
    await world.launch(WEB, { content: stopping(1) });
    await world.assign(WEB, { content: stopping(2) });
    await world.clock.advance(3 * HOLD_MS - 5000);
    expect(world.host.files.peek(`/run/systemd/system/${WEB}`)).toBe(stopping(1));
    await world.clock.advance(5000);
    expect([world.starts(WEB), world.host.systemd.processes.get(WEB).content]).toEqual([2, stopping(2)]);
  });

  test('starts again at once if the change is taken back meanwhile', async () => {
    const world = await agentWorld({ stopMs: 8000 });
    await world.launch(WEB, { content: stopping(1) });
    await world.assign(WEB, { content: stopping(2) });
    await world.assign(WEB, { content: stopping(1) });
    await world.settle();
    expect([world.starts(WEB), world.desk.status(WEB).outcome]).toEqual([2, 'Ready']);
  });

  test('runs on until a unit that it now requires is there', async () => {
    const world = await agentWorld();
    await world.launch(WEB, { content: stopping(1) });
    await world.assign(WEB, { content: `[Unit]\nRequires=db.service\n${stopping(2)}` });
    await world.clock.advance(2 * HOLD_MS);
    expect([world.starts(WEB), world.desk.status(WEB).reason]).toEqual([1, 'CannotStart']);
    expect(world.host.running()).toEqual([WEB]);
    await world.launch('db.service');
    expect([world.starts(WEB), world.desk.status(WEB).outcome]).toEqual([2, 'Ready']);
  });
});

describe('a reload', () => {
  const content = `${SERVICE}ExecReload=/bin/test -e /fine\n`;
  const revision = (n: number) => ({ content, files: { conf: String(n) }, reloadsFiles: true });

  test('is never lost and never a restart, wherever the agent dies', () => {
    let reloads = 0;
    return atEveryCrash(
      async (world) => {
        reloads = 0;
        await world.host.files.write('/fine', '');
        await world.launch(WEB, revision(1));
      },
      (world) => world.assign(WEB, revision(2)),
      async (world, died) => {
        if (died) await world.startAgent();
        expect([world.starts(WEB), reloads > 0, world.desk.status(WEB).outcome]).toEqual([1, true, 'Ready']);
      },
      { onReload: () => reloads++ },
    );
  });

  test('that fails is tried ever less often, and succeeds once it can', async () => {
    const world = await agentWorld();
    let attempts = 0;
    world.host.beforeChange = (what) => what === `reload ${WEB}` && attempts++;
    await world.launch(WEB, revision(1));
    expect(await world.assign(WEB, revision(2))).toMatchObject({
      outcome: 'Failed',
      reason: 'ReloadFailed',
      serving: true,
    });
    await world.clock.advance(120_000);
    expect(attempts).toBe(5);
    await world.host.files.write('/fine', '');
    await world.clock.advance(60_000);
    expect([world.starts(WEB), world.desk.status(WEB).outcome]).toEqual([1, 'Ready']);
  });

  test('of a staged revision takes it on, if only its files are new', async () => {
    const world = await agentWorld();
    await world.host.files.write('/fine', '');
    await world.launch(WEB, revision(1));
    expect(await world.assign(WEB, { ...revision(2), staged: true })).toMatchObject({ reason: 'RestartPending' });
    const status = await world.assign(WEB, { reload: 'now' });
    expect(status).toMatchObject({ reload: 'now', revision: world.desk.assignment(WEB).spec.revision });
    expect(world.starts(WEB)).toBe(1);
  });
});

describe('a timer', () => {
  const [TIMER, JOB] = ['tick.timer', 'tick.service'];
  const job = { content: '[Service]\nType=oneshot\nExecStart=/bin/true\n', desiredState: 'loaded' } as const;
  const hourly = '[Timer]\nOnActiveSec=1\nOnUnitActiveSec=3600\n';

  test("does not fire again for another unit's change, but does for a restart request", async () => {
    const world = await agentWorld();
    await world.assign(JOB, job);
    await world.launch(TIMER, { content: hourly });
    for (const n of [1, 2, 3]) await world.launch(WEB, { content: version(n) });
    expect(world.starts(JOB)).toBe(1);
    await world.launch(TIMER, { restart: 'now' });
    expect(world.starts(JOB)).toBe(2);
    await world.clock.advance(3_600_000);
    expect(world.starts(JOB)).toBe(3);
  });

  test('takes what was handed over at its first start, and not again after a reboot', async () => {
    const world = await agentWorld();
    const at = (ms: number) => new Date(world.clock.date().getTime() + ms).toISOString();
    await world.assign(JOB, job);
    await world.launch(TIMER, { content: `[Timer]\nOnCalendar=${at(-5000)}\n`, ticksSince: at(-60_000) });
    expect(world.starts(JOB)).toBe(1);
    await world.reboot();
    expect([world.starts(TIMER), world.starts(JOB)]).toEqual([2, 1]);
  });

  test('keeps what was handed over if its agent dies while arming it', async () => {
    const world = await agentWorld();
    const at = (ms: number) => new Date(world.clock.date().getTime() + ms).toISOString();
    await world.assign(JOB, job);
    world.host.beforeChange = (what) => {
      if (what.includes('flotilla-ticks.conf')) throw new Error('it dies here');
    };
    await world.assign(TIMER, { content: `[Timer]\nOnCalendar=${at(-5000)}\n`, ticksSince: at(-60_000) });
    expect(world.starts(TIMER)).toBe(0);
    await world.killAgent();
    world.host.beforeChange = () => {};
    await world.startAgent();
    await world.clock.advance(30_000);
    expect([world.starts(TIMER), world.starts(JOB)]).toEqual([1, 1]);
  });

  test.each([
    ['', 0],
    ['Persistent=true', 1],
  ])('with %j that was stopped by hand over a tick makes up for %i', async (setting, runs) => {
    const world = await agentWorld();
    const tick = new Date(world.clock.date().getTime() + 30_000).toISOString();
    await world.assign(JOB, job);
    await world.launch(TIMER, { content: `[Timer]\nOnCalendar=${tick}\n${setting}` });
    await world.assign(TIMER, { suspended: true });
    world.host.systemd.enqueue('stop', TIMER);
    await world.clock.advance(60_000);
    await world.launch(TIMER, { suspended: undefined });
    expect([world.starts(TIMER), world.starts(JOB)]).toEqual([2, runs]);
  });

  test('that has moved goes on with its period, counted from its last tick', async () => {
    const world = await agentWorld();
    const lastTrigger = new Date(world.clock.date().getTime() - 3_000_000).toISOString();
    await world.assign(JOB, job);
    await world.launch(TIMER, { content: hourly, lastTrigger });
    await world.clock.advance(590_000);
    expect(world.starts(JOB)).toBe(0);
    await world.clock.advance(10_000 + 3_600_000);
    expect(world.starts(JOB)).toBe(2);
  });

  test('leaves a run of its job to finish when they move', async () => {
    const world = await agentWorld();
    await world.assign(JOB, { ...job, content: job.content.replace('true', 'sleep 20') });
    await world.launch(TIMER, { content: hourly });
    for (const name of [JOB, TIMER]) await world.assign(name, { desiredState: 'inactive', moving: true });
    expect(world.desk.status(TIMER)).toMatchObject({ outcome: 'Unloaded', lastTrigger: expect.any(String) });
    expect([world.host.running(), world.desk.status(JOB).reason]).toEqual([[JOB], 'WaitingForRun']);
    await world.clock.advance(20_000);
    expect(world.leftovers()).toEqual([]);
  });
});

test('a service whose socket is never idle can still be removed', async () => {
  const world = await agentWorld();
  await world.assign('echo.service', { desiredState: 'loaded' });
  await world.launch('echo.socket', { content: '[Socket]\nListenStream=7\n' });
  const knock = () => world.host.systemd.connect('echo.socket') && world.clock.after(10, knock);
  knock();
  await world.settle();
  expect(await world.assign('echo.service', { desiredState: 'inactive' })).toMatchObject({ outcome: 'Unloaded' });
  expect(world.host.running()).toEqual(['echo.socket']);
});

test('an addition waits for a removal, but not for one that hangs', async () => {
  const world = await agentWorld({ behave: (unit) => (unit === 'old.service' ? { stopMs: Infinity } : undefined) });
  await world.launch('old.service');
  await world.desk.retire('old.service');
  expect(await world.assign(WEB)).toMatchObject({ reason: 'WaitingForStop' });
  await world.clock.advance(10_000);
  expect(world.host.running()).toContain(WEB);
});
