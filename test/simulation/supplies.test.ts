/** Artifacts, secrets, ports, endpoints and containers, each in a story that chance would hardly tell. */
import { describe, expect, it } from 'vitest';
import { ENDPOINTS } from '../../src/crd/annotations.ts';
import { artifactOf, CACHE_FOLDER, KEY_FILE, PODMAN } from '../support/fake-supplies.ts';
import { fromVault } from '../support/fake-vault.ts';
import { unitDraft } from '../support/objects.ts';
import { followProxies, secretOf, servingEndpoints } from './supply-invariants.ts';
import { LOCK, PROXY, proxy, SPECS, web } from './supply-workload.ts';
import { broken, job, service, WEB } from './workload.ts';
import { FIRST_SECRET, TTL_MS, World } from './world.ts';

const MINUTE = 60_000;
const REPLICAS = [1, 2, 3].map((index) => `web@${index}.service`);
const FRONTED = { [WEB]: { ...SPECS[WEB], content: web(0) }, [PROXY]: { ...SPECS[PROXY], content: proxy(0) } };
const secrets = fromVault();

/** A process that is given the value `bad` crashes. */
async function deployed(units, names = ['m1', 'm2', 'm3']) {
  const behaveOn = (name) => (unit) =>
    secretOf(world.machine(name), unit) === 'bad' ? { exit: { afterMs: 500, status: 1 } } : undefined;
  const world = await World.started({
    machines: Object.fromEntries(names.map((name) => [name, { behave: behaveOn(name) }])),
  });
  const listed = followProxies(world);
  await world.deploy(...Object.entries(units).map(([name, spec]) => unitDraft(name, spec)));
  await world.clock.advance(10_000);
  const from = world.history.length;
  return {
    world,
    listed,
    /** What has started and stopped since the deployment. */
    events: (prefix = '') =>
      world.history.slice(from).flatMap(({ type, unit }) => (unit.startsWith(prefix) ? `${type} ${unit}` : [])),
    valuesOf: (...names: string[]) => names.map((unit) => secretOf(world.machine(world.hostsOf(unit)[0]), unit)),
    async rotate(key: string, ms = MINUTE) {
      world.vault.put('secret/app', { key });
      await world.clock.advance(ms);
    },
    async newLeaderWithoutVault() {
      world.vault.down = true;
      world.controllers[0].kill();
      world.startController(0);
      await world.clock.advance(2 * TTL_MS);
    },
  };
}

describe('a source that is down', () => {
  it('blocks no failover under the leader that has read it', async () => {
    const { world, valuesOf } = await deployed({ [LOCK]: SPECS[LOCK] });
    world.vault.down = true;
    await world.clock.advance(MINUTE);
    world.machine(world.hostsOf(LOCK)[0]).powerOff();
    await world.until(() => world.hostsOf(LOCK).length === 1);
    expect(valuesOf(LOCK)).toEqual([FIRST_SECRET]);
  });

  it('stops nothing under a new leader, which still restarts, and holds a drain back until it returns', async () => {
    const { world, events, newLeaderWithoutVault } = await deployed({ [LOCK]: SPECS[LOCK] });
    await newLeaderWithoutVault();
    expect([world.readiness(LOCK)?.status, world.unit(LOCK).status.warnings]).toEqual([
      'True',
      [expect.stringContaining('cannot reach Vault')],
    ]);
    await world.restart(LOCK);
    await world.clock.advance(MINUTE);
    const [home] = world.hostsOf(LOCK);
    await world.editMachine(home, { drain: true });
    await world.clock.advance(MINUTE);
    expect(events()).toEqual([`stop ${LOCK}`, `start ${LOCK}`]);
    world.vault.down = false;
    await world.until(() => world.hostsOf(LOCK).some((name) => name !== home));
  });

  it('holds a drain back also behind a dependency', async () => {
    const { world, events, newLeaderWithoutVault } = await deployed({
      'base@.service': { replicas: 2 },
      [LOCK]: { ...SPECS[LOCK], dependsOn: ['base@.service'] },
    });
    await world.editUnit('base@.service', { content: broken(1) });
    await world.editUnit(LOCK, { content: service(1) });
    await newLeaderWithoutVault();
    await world.editMachine(world.hostsOf(LOCK)[0], { drain: true });
    await world.clock.advance(MINUTE);
    expect(events('lock')).toEqual([]);
  });
});

describe('a rotation', () => {
  const plain = { replicas: 3, secrets, content: service(0, 'Restart=on-failure\nRestartSec=1\n') };

  it('to a bad value halts at one replica, and goes on once that is mended', async () => {
    const { world, rotate, valuesOf } = await deployed({ [WEB]: plain });
    await rotate('bad');
    expect(valuesOf(...REPLICAS.slice(1))).toEqual([FIRST_SECRET, FIRST_SECRET]);
    expect([world.readiness(WEB)?.reason, world.unit(WEB).status.warnings]).toEqual([
      'RolloutFailed',
      ['2/3 still have an older version of a secret'],
    ]);
    await rotate('good');
    expect([world.readiness(WEB)?.status, ...valuesOf(...REPLICAS)]).toEqual(['True', 'good', 'good', 'good']);
  });

  it('to a bad value is not held against a revision on probation', async () => {
    const { world, rotate } = await deployed({ [WEB]: { ...plain, replicas: 1, update: { onFailure: 'revert' } } });
    const content = plain.content.replace('v0', 'v1');
    await world.editUnit(WEB, { content });
    await world.clock.advance(MINUTE);
    await rotate('bad');
    await rotate('good');
    expect([world.readiness(WEB)?.status, world.history.at(-1).content]).toEqual(['True', content]);
  });

  it.each([
    ['is reverted', { content: broken(1), update: { onFailure: 'revert' } }],
    ['waits for another secret', { secrets: { ...secrets, other: fromVault('secret/missing').key } }],
  ])('reaches the old revision while a new one %s, and does not try that again', async (_, edit) => {
    const { world, rotate, valuesOf } = await deployed({ [WEB]: plain });
    await world.editUnit(WEB, edit);
    await world.clock.advance(MINUTE);
    const [before, from] = [world.readiness(WEB)?.reason, world.history.length];
    await rotate('new');
    expect(valuesOf(...REPLICAS.slice(1))).toEqual(['new', 'new']);
    expect([world.readiness(WEB)?.reason, ...new Set(world.history.slice(from).map(({ content }) => content))]).toEqual(
      [before, plain.content],
    );
  });

  it('waits for a restart under the manual strategy', async () => {
    const { world, rotate, events } = await deployed({ [LOCK]: { secrets, update: { strategy: 'manual' } } });
    await rotate('new');
    expect([world.readiness(LOCK)?.reason, events()]).toEqual(['RestartPending', []]);
    await world.restart(LOCK);
    await world.until(() => world.allReady());
    expect(events()).toHaveLength(2);
  });

  it('repeats no job, whose next run has it', async () => {
    const { world, rotate, events } = await deployed({ 'job.service': { secrets, content: job(0) } }, ['m1']);
    await rotate('new');
    expect([events(), world.allReady(), secretOf(world.machine('m1'), 'job.service')]).toEqual([[], true, 'new']);
  });
});

it('a machine that loses its key gets the secrets sealed anew', async () => {
  const { world, valuesOf } = await deployed({ 'app.service': { secrets } }, ['m1']);
  const machine = world.machine('m1');
  machine.powerOff();
  await machine.host.files.remove(KEY_FILE);
  machine.powerOn();
  await world.until(() => world.hostsOf('app.service').length === 1);
  expect(valuesOf('app.service')).toEqual([FIRST_SECRET]);
});

describe('a proxy', () => {
  const missing = '[Unit]\nRequires=missing.service\n';

  it.each([
    ['has a revision staged', { content: proxy(1), update: { strategy: 'manual' } }],
    ['cannot change over', { content: proxy(1) + missing, artifacts: { app: artifactOf('a') } }],
    ['cannot be restarted', { content: proxy(1) + missing }],
    ['has a wrong artifact', { artifacts: { app: { ...artifactOf('a'), sha256: '0'.repeat(64) } } }],
    ['waits to stop', { desiredState: 'inactive', update: { shutdownDelaySeconds: 300 } }],
  ])('follows its endpoints while it %s', async (_, edit) => {
    const ports = [{ name: 'http', port: 80 }];
    const { world, listed, events } = await deployed({
      ...FRONTED,
      [PROXY]: { ...FRONTED[PROXY], ports, update: { shutdownDelaySeconds: 300 } },
    });
    await world.editUnit(PROXY, edit);
    await world.clock.advance(10_000);
    await world.editUnit(WEB, { replicas: 2 });
    await world.until(() => events('web').length > 0);
    for (const name of world.machines.keys()) expect(listed(name)).toEqual(servingEndpoints(world));
    expect(events('proxy')).toEqual([]);
  });

  it('is not reloaded in its first seconds, also after a crash', async () => {
    const { world, listed } = await deployed({
      ...FRONTED,
      [PROXY]: { ...SPECS[PROXY], content: `${proxy(0)}Restart=on-failure\n` },
    });
    const { systemd } = world.machine('m1').host;
    systemd.endProcess(PROXY);
    await world.clock.advance(200);
    await world.editUnit(WEB, { replicas: 2 });
    await world.clock.advance(2000);
    expect([listed('m1').length, listed('m2').length]).toEqual([3, 2]);
    await world.until(() => listed('m1').length === 2, 2000);
  });

  it('loses a replica within the TTL and 2 s of a power cut just after a heartbeat', async () => {
    const { world, listed } = await deployed(FRONTED);
    const { resourceVersion } = world.lease('m3').metadata;
    await world.until(() => world.lease('m3').metadata.resourceVersion !== resourceVersion);
    world.machine('m3').powerOff();
    await world.clock.advance(TTL_MS + 2000);
    expect(listed('m1').filter((each) => each.startsWith('m3'))).toEqual([]);
    expect(listed('m1')).not.toEqual([]);
  });

  it('keeps its list through an outage of the store', async () => {
    const { world, listed } = await deployed(FRONTED);
    const path = `/var/lib/flotilla/endpoints/${PROXY}/list`;
    const { writes } = world.machine('m1').host.files;
    const before = writes.get(path);
    world.setStoreDown(true);
    await world.clock.advance(5 * MINUTE);
    world.setStoreDown(false);
    await world.clock.advance(MINUTE);
    expect([writes.get(path), listed('m1').length]).toEqual([before, 3]);
  });

  it('takes nothing but addresses and ports from the store', async () => {
    const { world, listed } = await deployed(FRONTED);
    world.controllers[0].kill();
    const { metadata } = world.assignments().find(({ spec }) => spec.unitName === PROXY && spec.machine === 'm1');
    for (const entry of [
      ['a; include /etc/shadow', 80],
      ['a\nb', 80],
      ['a', '80;'],
      ['fe80::1%a;b', 80],
    ]) {
      await world.annotate('Assignment', metadata.name, ENDPOINTS, JSON.stringify({ [`${WEB}/http`]: [entry] }));
      await world.clock.advance(1000);
      expect(listed('m1')).toEqual(servingEndpoints(world));
    }
  });

  it('is the only other unit whose Assignment is written when a replica fails', async () => {
    const { world, listed } = await deployed({ ...FRONTED, 'other.service': { placement: { global: true } } });
    const versions = () =>
      new Map(
        world.assignments().map(({ metadata, spec }) => [metadata.name, [spec.unitName, metadata.resourceVersion]]),
      );
    const before = versions();
    world.machine(world.hostsOf(REPLICAS[0])[0]).host.systemd.freeze(REPLICAS[0]);
    await world.until(() => listed('m1').length === 2);
    const written = [...versions()].flatMap(([name, [unit, version]]) => (before.get(name)[1] === version ? [] : unit));
    expect(new Set(written)).toEqual(new Set([PROXY, REPLICAS[0]]));
  });
});

describe('an instance with ports', () => {
  it('leaves the endpoints before the unit that it is bound to restarts', async () => {
    const bound = {
      ...FRONTED[WEB],
      replicas: 1,
      content: `${web(0)}[Unit]\nBindsTo=base.service\nAfter=base.service\n`,
    };
    const { world, listed, events } = await deployed({ ...FRONTED, [WEB]: bound, 'base.service': {} }, ['m1']);
    await world.restart('base.service');
    await world.until(() => listed('m1').length === 0);
    await world.clock.advance(4000);
    expect(events()).toEqual([]);
    await world.until(() => events().length === 4 && listed('m1').length === 1);
  });

  it('is listed again if its stop is called off', async () => {
    const { world, listed, events } = await deployed(FRONTED);
    await world.editUnit(WEB, { desiredState: 'loaded' });
    await world.until(() => listed('m1').length === 0);
    await world.editUnit(WEB, { desiredState: 'launched' });
    await world.clock.advance(MINUTE);
    expect([listed('m1').length, events()]).toEqual([3, []]);
  });

  it('keeps its port through a reboot, and gets none that is reserved or claimed', async () => {
    const { world } = await deployed({ 'claim.service': { ports: [{ name: 'a', port: 29_997 }] } }, ['m1']);
    await world.editMachine('m1', { reserved: { ports: ['20000-29996'] } });
    await world.apply(unitDraft(WEB, FRONTED[WEB]));
    await world.clock.advance(MINUTE);
    expect(servingEndpoints(world).sort()).toEqual(['m1.test:29998', 'm1.test:29999']);
    expect(world.readiness(WEB)?.message).toContain('every port from 20000 to 29999 is taken or reserved');

    await world.editMachine('m1', { reserved: undefined });
    await world.until(() => world.allReady());
    const ports = () =>
      REPLICAS.map((name) => world.machine('m1').host.systemd.inMemory(name)?.behaviour.listens?.port);
    const before = ports();
    world.machine('m1').powerOff();
    world.machine('m1').powerOn();
    await world.until(() => servingEndpoints(world).length === 3);
    expect(ports()).toEqual(before);
  });
});

describe('artifacts', () => {
  const withProgram = (text: string) => ({ artifacts: { app: artifactOf(text) } });
  const cached = ({ files }) =>
    files
      .under(CACHE_FOLDER)
      .map((path) => files.peek(path))
      .sort();

  it('are fetched once for all replicas, survive a reboot without the network, and go when they are old', async () => {
    const { world } = await deployed({ [WEB]: { replicas: 3, ...withProgram('v1') } }, ['m1']);
    const { host } = world.machine('m1');
    expect(host.downloads).toHaveLength(1);
    for (const version of ['v2', 'v3']) {
      await world.clock.advance(11 * MINUTE);
      await world.editUnit(WEB, withProgram(version));
    }
    await world.clock.advance(MINUTE);
    expect(cached(host)).toEqual(['v2', 'v3']);

    host.downloadFault = 'no network';
    world.machine('m1').powerOff();
    world.setStoreDown(true);
    world.machine('m1').powerOn();
    await world.clock.advance(5 * MINUTE);
    world.setStoreDown(false);
    await world.until(() => host.running().length === 3);
  });

  it('change only once the process has ended, also if it was restarted during the download', async () => {
    const ports = [{ name: 'http' }];
    const { world, events } = await deployed({ 'app.service': { ports, ...withProgram('v1') } }, ['m1']);
    const { host } = world.machine('m1');
    const link = () => host.files.peekLink('/var/lib/flotilla/artifacts/app.service/app');
    const before = link();
    host.downloadMs = 20_000;
    await world.restart('app.service');
    await world.clock.advance(1000);
    await world.editUnit('app.service', withProgram('v2'));
    await world.until(() => link() !== before);
    expect(events().slice(0, 3)).toEqual(['stop app.service', 'start app.service', 'stop app.service']);
  });

  it('are fetched again if the cache is emptied by hand', async () => {
    const { world, events } = await deployed({ 'app.service': withProgram('v1') }, ['m1']);
    const { host } = world.machine('m1');
    await host.files.remove(CACHE_FOLDER);
    await world.clock.advance(2 * MINUTE);
    expect([cached(host), events()]).toEqual([['v1'], []]);
  });

  it('hold up the units that require theirs, and no stop', async () => {
    const { world, events } = await deployed({ 'old.service': {} }, ['m1']);
    world.machine('m1').host.downloadMs = MINUTE;
    await world.apply(
      unitDraft('base.service', withProgram('v1')),
      unitDraft('top.service', { content: `${service(0)}[Unit]\nRequires=base.service\n` }),
    );
    await world.editUnit('old.service', withProgram('v2'));
    await world.clock.advance(10_000);
    await world.editUnit('old.service', { desiredState: 'loaded' });
    await world.clock.advance(30_000);
    expect([events(), world.readiness('top.service')?.reason]).toEqual([['stop old.service'], 'Starting']);
    await world.until(() => world.allReady());
  });
});

it('a container waits for Podman, and goes where its volume is', async () => {
  const { world } = await deployed({});
  const content = '[Container]\nImage=a\nVolume=data.volume:/data\n';
  await world.apply(unitDraft('box.container', { content }), unitDraft('data.volume', { content: '[Volume]\n' }));
  await world.clock.advance(10_000);
  expect(world.readiness('data.volume')?.message).toContain('3 lack Podman');
  for (const name of ['m2', 'm3']) await world.machine(name).host.files.write(PODMAN, '');
  await world.until(() => world.allReady());
  expect(world.history.map(({ unit, machine }) => `${unit} ${machine}`).sort()).toEqual([
    'box.service m2',
    'data-volume.service m2',
  ]);
});

describe('a container with a volume', () => {
  const container = (volume: string) => `[Container]\nImage=a\nVolume=${volume}:/data\n`;
  async function running(spec = {}) {
    const { world } = await deployed({}, ['m1']);
    await world.machine('m1').host.files.write(PODMAN, '');
    await world.apply(
      unitDraft('box.container', { content: container('data.volume'), ...spec }),
      unitDraft('data.volume', { content: '[Volume]\n' }),
    );
    await world.until(() => world.allReady());
    const edit = async (name: string, content: string) => {
      await world.editUnit(name, { content });
      await world.clock.advance(MINUTE);
      return [world.history.length, world.readiness(name).message];
    };
    return { world, edit };
  }

  it('runs on if an edit names a file that does not exist, and takes the edit once it does', async () => {
    const { world, edit } = await running();
    expect(await edit('box.container', container('dta.volume'))).toEqual([
      2,
      expect.stringContaining('it names dta.volume, which does not exist'),
    ]);
    await world.deploy(unitDraft('dta.volume', { content: '[Volume]\n' }));
    await world.until(() => world.history.at(-1).content?.includes('dta') && world.allReady());
  });

  it('keeps it from taking another name in Podman', async () => {
    const { edit } = await running();
    expect(await edit('data.volume', '[Volume]\nVolumeName=two\n')).toEqual([
      2,
      expect.stringContaining('VolumeName= cannot change while box.service uses data.volume'),
    ]);
  });

  it('warns if only the container is persistent', async () => {
    const { world } = await running({ persistent: true, onMachineLoss: 'wait' });
    expect(world.unit('box.container').status.warnings).toEqual([
      expect.stringContaining('requires data-volume.service, which is not persistent'),
    ]);
  });
});
