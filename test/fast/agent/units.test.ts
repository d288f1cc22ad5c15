import { describe, expect, test } from 'vitest';
import { revisionName } from '../../../src/crd/revision.ts';
import { FENCED, SERVICE, version } from '../../support/agent-desk.ts';
import { agentWorld } from '../../support/agent-world.ts';

const WEB = 'web.service';
const FILE = `/run/systemd/system/${WEB}`;
const FAILING = "[Service]\nExecStart=/bin/sh -c 'exit 203'\n";
const revisionOf = (content: string) => revisionName({ unitName: WEB, content });

describe('loading and unloading', () => {
  test('starts a unit with one status write and no reload, then writes only heartbeats', async () => {
    const { launch, process, host, desk, clock } = await agentWorld();
    process.writes.length = 0;
    await launch(WEB);
    expect(desk.status(WEB)).toMatchObject({
      activeState: 'active',
      bootID: host.bootID,
      revision: revisionOf(SERVICE),
    });
    await clock.advance(300_000);
    expect(process.writes.filter((write) => write !== 'update Lease')).toEqual(['updateStatus Assignment']);
    expect([host.systemd.reloads, host.files.writes.get(FILE)]).toEqual([0, 1]);
  });

  test('goes through loaded and launched in both directions', async () => {
    const { launch, host } = await agentWorld();
    await launch(WEB, { desiredState: 'loaded' });
    expect(host.running()).toEqual([]);
    await launch(WEB, { desiredState: 'launched' });
    expect(host.running()).toEqual([WEB]);
    await launch(WEB, { desiredState: 'loaded' });
    expect([host.running(), host.files.peek(FILE)]).toEqual([[], SERVICE]);
  });

  test('leaves a loaded unit running that its trigger started, and restarts it for a new revision', async () => {
    const { launch, host, settle, events } = await agentWorld();
    await launch(WEB, { desiredState: 'loaded' });
    host.systemd.enqueue('start', WEB);
    await settle();
    expect(events).toEqual([`start ${WEB}`]);
    await launch(WEB, { content: version(2) });
    expect(host.systemd.processes.get(WEB)?.content).toBe(version(2));
    expect(events).toHaveLength(3);
  });

  test('keeps the file until the stop has finished, and only then lets the name be reused', async () => {
    const { launch, assign, desk, host, clock, events, leftovers } = await agentWorld({ stopMs: 20_000 });
    await launch(WEB, { content: SERVICE, files: { 'a.env': 'A=1' } });
    await desk.retire(WEB);
    expect(await assign(WEB, { slot: 1, content: version(2) })).toMatchObject({ outcome: 'Pending' });
    expect([desk.status(WEB)?.reason, host.files.peek(FILE)]).toEqual(['Stopping', SERVICE]);
    await clock.advance(20_000);
    expect([desk.status(WEB)?.outcome, desk.status(WEB, 1)?.outcome]).toEqual(['Unloaded', 'Ready']);
    await desk.retire(WEB, 1);
    await clock.advance(25_000);
    expect(events).toEqual([`start ${WEB}`, `stop ${WEB}`, `start ${WEB}`, `stop ${WEB}`]);
    expect(leftovers()).toEqual([]);
  });

  test('confirms the unloading of a unit that it never loaded', async () => {
    const { assign } = await agentWorld();
    expect(await assign(WEB, { desiredState: 'inactive' })).toMatchObject({ outcome: 'Unloaded' });
  });

  test('limits concurrent starts, but jobs that never end hold up nobody for long', async () => {
    const { desk, clock, host } = await agentWorld({ behave: (unit) => (unit === WEB ? {} : { startMs: Infinity }) });
    for (let i = 0; i < 100; i++) await desk.assign(`hang@${i}.service`);
    await clock.advance(1000);
    expect(host.running()).toHaveLength(32);
    await desk.assign(WEB);
    await clock.advance(8000);
    expect([host.running().length, desk.status(WEB)?.outcome]).toEqual([101, 'Ready']);
  });

  test('points the template at the files of an instance that is still there', async () => {
    const { launch, assign, host, leftovers } = await agentWorld();
    for (const i of [1, 2]) await launch(`web@${i}.service`, { content: SERVICE, files: { env: 'A=1' } });
    await assign('web@2.service', { desiredState: 'inactive' });
    expect(host.files.peekLink('/var/lib/flotilla/files/web@.service')).toBe('web@1.service');
    await assign('web@1.service', { desiredState: 'inactive' });
    expect(leftovers()).toEqual([]);
  });

  test('removes after a reboot the delivered files of units that moved away', async () => {
    const { launch, desk, reboot, killAgent, leftovers } = await agentWorld();
    await launch('web@1.service', { content: SERVICE, files: { env: 'A=1' } });
    await killAgent();
    await desk.revoke();
    await desk.delete('web@1.service');
    await reboot();
    expect(leftovers()).toEqual([]);
  });

  test('pins the record by which it knows its own units, and its drop-in', async () => {
    const { launch, host, desk } = await agentWorld();
    await launch(WEB, { ...FENCED, restart: 'now' });
    expect(host.files.peek(`${FILE}.d/flotilla.conf`)).toBe(
      '# Written by flotilla.\n[Unit]\nBindsTo=flotilla-internal-fence.service\nAfter=flotilla-internal-fence.service\n',
    );
    const { metadata, spec } = desk.assignment(WEB);
    const [text, number] = [expect.any(String), expect.any(Number)];
    expect(JSON.parse(host.files.peek('/run/flotilla/units/web.service') ?? '')).toEqual({
      format: 1,
      assignment: { name: 'web.0', uid: metadata.uid, generation: 1, version: number, spec },
      seen: { store: text, era: 0, tenure: `${desk.lease.metadata.uid}/0` },
      revision: { unitName: WEB, content: SERVICE },
      paths: ['/run/flotilla/fence/units/web.service', `${FILE}.d/flotilla.conf`, FILE],
      settled: true,
      vitals: { of: text, activeAs: text, restarts: 0, seenRestarts: 0, untried: false },
      run: {
        ...{ bootID: host.bootID, revision: spec.revision, digest: text, restart: 'now', launched: true },
        ...{ phase: 'running', invocation: text, failures: 0, attempts: 1, at: number, seenAt: number },
        ...{ fingerprint: { fixed: '90c2d5f174e398ddb7c9', soft: 'e389955739d5e93aaa78' }, startedAt: number },
      },
    });
  });

  test('leaves alone a unit whose record is of a newer format', async () => {
    const { launch, host, killAgent, startAgent, assign, desk } = await agentWorld();
    await launch(WEB);
    await killAgent();
    await host.files.write('/run/flotilla/units/web.service', '{"format":2}');
    await startAgent();
    expect(await assign(WEB, { desiredState: 'inactive' })).toMatchObject({ reason: 'UnreadableRecord' });
    expect(host.running()).toEqual([WEB]);
    expect(desk.machine.status?.agent?.problem).toContain(WEB);
  });
});

describe('updates', () => {
  test('restarts once for new content, and not at all for a comment', async () => {
    const { launch, desk, starts, host } = await agentWorld();
    await launch(WEB);
    await launch(WEB, { content: version(2) });
    const commented = `# why\n${version(2)}`;
    await launch(WEB, { content: commented });
    expect([starts(WEB), host.files.peek(FILE), desk.status(WEB)?.revision]).toEqual([
      2,
      commented,
      revisionOf(commented),
    ]);
  });

  test('restarts once for each request, and not when the request is withdrawn', async () => {
    const { launch, starts, desk } = await agentWorld();
    await launch(WEB, { restart: 'old' });
    await launch(WEB, { restart: 'new' });
    expect(desk.status(WEB)?.restart).toBe('new');
    await launch(WEB, { restart: undefined });
    expect([starts(WEB), desk.status(WEB)?.restart]).toEqual([2, undefined]);
  });

  test.each(['a request', 'a restart by hand'])('a staged revision waits for %s', async (cause) => {
    const { launch, desk, host, starts, settle } = await agentWorld();
    await launch(WEB);
    await launch(WEB, { content: version(2), staged: true });
    expect(desk.status(WEB)).toMatchObject({ reason: 'RestartPending', revision: revisionOf(SERVICE) });
    expect([host.files.peek(FILE), starts(WEB)]).toEqual([version(2), 1]);
    if (cause === 'a request') await desk.assign(WEB, { restart: 'now' });
    else host.systemd.enqueue('restart', WEB);
    await settle();
    expect([desk.status(WEB)?.revision, desk.status(WEB)?.reason]).toEqual([revisionOf(version(2)), undefined]);
    expect([host.systemd.processes.get(WEB)?.content, starts(WEB)]).toEqual([version(2), 2]);
  });

  const changes = {
    'a restart': [{ restart: 'now' }, 2],
    'an update': [{ content: version(2), files: { env: 'A=2' } }, 2],
    'fencing it': [FENCED, 1],
    'making it persistent': [{ persistent: true }, 1],
    'retiring it': [{ desiredState: 'inactive' }, 1],
  } as const;
  test.each(Object.entries(changes))(
    'a crash at any step of %s changes nothing in the result',
    async (_, [change, runs]) => {
      let expected;
      for (let step = 0; ; step++) {
        const world = await agentWorld();
        await world.launch(WEB);
        let left = step;
        world.host.beforeChange = () => {
          if (--left === 0) void world.process.kill();
        };
        await world.assign(WEB, change);
        if (left > 0) break;
        await world.killAgent();
        await world.startAgent();
        const { host, desk } = world;
        const outcome = [desk.status(WEB)?.outcome, world.leftovers(), host.systemd.processes.get(WEB)?.content];
        expected ??= outcome;
        expect([step, world.starts(WEB), ...outcome]).toEqual([step, runs, ...expected]);
      }
      expect(['Ready', 'Unloaded']).toContain(expected?.[0]);
    },
  );
});

describe('drift', () => {
  test('repairs a file and a stop by hand while the store is away', async () => {
    const { launch, host, process, clock, starts } = await agentWorld();
    await launch(WEB, { content: SERVICE, files: { env: 'A=1' } });
    process.broken.add('all');
    await clock.advance(60_000);
    await host.files.write(FILE, version(9));
    await host.files.remove('/var/lib/flotilla/files/web.service');
    await clock.advance(1000);
    expect([host.files.peek(FILE), host.files.peek('/var/lib/flotilla/files/web.service/env')]).toEqual([
      SERVICE,
      'A=1',
    ]);
    expect(starts(WEB)).toBe(1);
    host.systemd.enqueue('stop', WEB);
    await clock.advance(1000);
    expect([host.running(), starts(WEB)]).toEqual([[WEB], 2]);
  });

  test('only reports on a suspended unit, and undoes the repair by hand on resume', async () => {
    const { launch, host, settle, desk } = await agentWorld();
    await launch(WEB);
    await launch(WEB, { suspended: true });
    host.systemd.enqueue('stop', WEB);
    await host.files.write(FILE, version(9));
    await settle();
    expect([desk.status(WEB)?.activeState, host.files.peek(FILE)]).toEqual(['inactive', version(9)]);
    host.systemd.enqueue('start', WEB);
    await settle();
    await launch(WEB, { suspended: undefined });
    expect(host.systemd.processes.get(WEB)?.content).toBe(SERVICE);
  });
});

describe('failures', () => {
  test('a failed unit stays failed, also across an agent restart, until a restart is requested', async () => {
    const { assign, killAgent, startAgent, clock, desk, starts } = await agentWorld();
    await assign(WEB, { content: FAILING });
    await killAgent();
    await startAgent();
    await clock.advance(200_000);
    expect(desk.status(WEB)).toMatchObject({
      outcome: 'Failed',
      message: "exit-code, status 203 (ExecStart=/bin/sh -c 'exit 203')",
      exitStatus: 203,
      failures: 1,
    });
    expect(starts(WEB)).toBe(1);
    await assign(WEB, { restart: 'again' });
    expect(starts(WEB)).toBe(2);
  });

  test('a service that exits by itself is not taken for one that was stopped by hand', async () => {
    const { launch, host, settle, desk } = await agentWorld();
    await launch(WEB);
    host.systemd.endProcess(WEB, 0);
    await settle();
    expect([desk.status(WEB), host.running()]).toMatchObject([{ outcome: 'Failed', reason: 'Exited' }, []]);
  });

  test('retries up to maxFailures', async () => {
    const { assign, clock, desk, starts } = await agentWorld();
    await assign(WEB, { content: FAILING, maxFailures: 3 });
    await clock.advance(200_000);
    expect([starts(WEB), desk.status(WEB)]).toMatchObject([3, { outcome: 'Failed', failures: 3 }]);
  });

  test("is Failed between systemd's own restarts, and counts them", async () => {
    const { assign, clock, desk } = await agentWorld();
    await assign(WEB, { content: `${FAILING}Restart=always\nRestartSec=10\n` });
    await clock.advance(20_000);
    expect(desk.status(WEB)).toMatchObject({ outcome: 'Failed', reason: 'CrashLoop', failures: 3 });
  });

  test('starts a unit as soon as the one that it lacked arrives', async () => {
    const { assign, desk, clock, host } = await agentWorld();
    await assign(WEB, { content: `[Unit]\nRequires=db.service\n${SERVICE}` });
    await clock.advance(70_000);
    expect(desk.status(WEB)).toMatchObject({ outcome: 'Failed', message: expect.stringContaining('db.service') });
    await desk.assign('db.service');
    await clock.advance(100);
    expect(host.running()).toEqual(['db.service', WEB]);
  });

  test('a sidekick does not revive the failed unit that it is bound to, and follows its restart', async () => {
    const { launch, host, clock, desk } = await agentWorld();
    await launch(WEB);
    await launch('side.service', { content: `[Unit]\nBindsTo=${WEB}\nAfter=${WEB}\n${SERVICE}` });
    host.systemd.endProcess(WEB, 1);
    await clock.advance(100_000);
    expect([host.running(), desk.status('side.service')?.reason]).toEqual([[], 'WaitingForUnit']);
    await launch(WEB, { restart: 'now' });
    expect(host.running()).toEqual(['side.service', WEB]);
  });

  test('a read-only folder and a lost bus are reported and recovered from, and hold up no other unit', async () => {
    const { assign, launch, host, desk, clock } = await agentWorld();
    host.files.readOnly.add('/etc');
    expect(await assign(WEB, { persistent: true })).toMatchObject({ outcome: 'Pending', reason: 'HostError' });
    await launch('other.service');
    expect(desk.machine.status?.agent?.problem).toContain('EROFS');
    host.setBus(false);
    host.files.readOnly.clear();
    expect(await assign('third.service')).toMatchObject({ reason: 'SystemdUnavailable' });
    expect(desk.status('other.service')?.outcome).toBe('Ready');
    host.setBus(true);
    await clock.advance(15_000);
    expect([host.running().length, desk.machine.status?.agent?.problem]).toEqual([3, undefined]);
  });
});

describe('jobs', () => {
  const job = (command: string) => ({ content: `[Service]\nType=oneshot\nExecStart=${command}\n` });

  test('runs once, only after the store holds its record, and again only on request', async () => {
    const world = await agentWorld();
    const { desk, starts, assign } = world;
    world.process.broken.add('updateStatus');
    await assign(WEB, job('/bin/true'));
    expect(starts(WEB)).toBe(0);
    world.process.broken.clear();
    await world.clock.advance(10_000);
    await world.reboot();
    expect(desk.status(WEB)).toMatchObject({
      outcome: 'Ready',
      exitStatus: 0,
      job: { state: 'Succeeded' },
      bootID: world.host.bootID,
    });
    expect(starts(WEB)).toBe(1);
    await assign(WEB, { restart: 'again' });
    expect(await assign(WEB, { desiredState: 'inactive' })).toMatchObject({
      job: { state: 'Succeeded', restart: 'again' },
    });
    expect(starts(WEB)).toBe(2);
  });

  test.each([0, 3])('keeps the exit status %i of a run that ended while the agent was away', async (exitStatus) => {
    const { assign, killAgent, startAgent, clock, desk, starts, reboot } = await agentWorld();
    await assign(WEB, job(`/bin/sh -c 'sleep 5; exit ${exitStatus}'`));
    await killAgent();
    await clock.advance(5000);
    await startAgent();
    await reboot();
    expect([starts(WEB), desk.status(WEB)]).toMatchObject([
      1,
      { exitStatus, job: { state: exitStatus ? 'Failed' : 'Succeeded' } },
    ]);
  });

  test('a run that a power cut ended is Interrupted, and not repeated', async () => {
    const { assign, reboot, desk, starts } = await agentWorld();
    await assign(WEB, job('/bin/sleep 60'));
    await reboot();
    expect([starts(WEB), desk.status(WEB)]).toMatchObject([
      1,
      { outcome: 'Failed', reason: 'Interrupted', job: { state: 'Failed' } },
    ]);
  });

  test('a finished job conflicts with nothing, before or after a reboot', async () => {
    const { launch, reboot, desk } = await agentWorld();
    await launch('job.service', job('/bin/true'));
    await launch(WEB, { conflicts: ['job.*'] });
    await reboot();
    expect([desk.status(WEB)?.outcome, desk.status('job.service')?.outcome]).toEqual(['Ready', 'Ready']);
  });
});
