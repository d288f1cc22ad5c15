/** What a change does to a unit that has state, or that others are tied to. */
import { describe, expect, test } from 'vitest';
import { consistently } from '../support/eventually.ts';
import { answering, beside, SLEEP, unit, useOneHost } from '../support/one-host.ts';
import { canRunHosts, untilUnit } from '../support/scenario.ts';

const tmpfs = (where: string, options: string, what = 'tmpfs') =>
  `[Mount]\nWhat=${what}\nWhere=/${where}\nType=tmpfs\nOptions=${options}\n`;
const job = (file: string, more = '') =>
  `[Service]\nType=oneshot\nExecStart=/bin/sh -c 'echo ran >>/run/${file}'\n${more}`;
const tied = (key: string, other: string) => `[Unit]\n${key}=${other}\nAfter=${other}\n${SLEEP}`;
const edited = (content: string) => `${content}Environment=VERSION=2\n`;
const utc = (time: number) => `${new Date(time).toISOString().slice(0, 19).replace('T', ' ')} UTC`;

describe.runIf(canRunHosts('etcd', 'python3'))('changes', () => {
  const { cluster, host, until, launch, own, invocation, untilState, lines, ask } = useOneHost();
  const invocations = (...names: string[]) => Promise.all(names.map(invocation));

  test.concurrent('a mount keeps its files through new options, bad ones and their repair', async () => {
    await launch(unit('scratch.mount', tmpfs('scratch', 'size=10M')));
    await host().write('/scratch/file', 'kept');
    await cluster.apply(unit('scratch.mount', tmpfs('scratch', 'size=large')));
    await untilUnit(cluster, 'scratch.mount', /^False .*its remount failed/);
    await launch(unit('scratch.mount', tmpfs('scratch', 'size=20M')));
    expect(await host().exec('findmnt', '-no', 'OPTIONS', '/scratch')).toContain('size=20480k');
    expect(await host().read('/scratch/file')).toBe('kept');
  });

  test.concurrent('a busy mount is never forced, says so, is tried ever less often, and goes once it is free', async () => {
    await launch(unit('busy.mount', tmpfs('busy', 'size=1M')));
    await own('holder.service', "[Service]\nExecStart=/bin/sh -c 'cd /busy; exec sleep infinity'\n");
    const holder = await invocation('holder.service');
    await cluster.apply(unit('busy.mount', tmpfs('busy', 'size=1M', 'other')));
    await untilUnit(cluster, 'busy.mount', /^False .*busy/);
    await cluster.flotilla('delete', 'busy.mount');
    const attempts = async () => [
      ...(await host().journal('busy.mount')).matchAll(/(\d+):(\d+):([\d.]+) .*target is busy/g),
    ];
    const before = (await attempts()).length;
    await until(async () => (await attempts()).length >= before + 4);
    const seconds = (await attempts()).map(([, h, m, s]) => Number(h) * 3600 + Number(m) * 60 + Number(s));
    expect((seconds.at(-1) - seconds.at(-2) + 86_400) % 86_400).toBeGreaterThan(1.9);
    expect(await cluster.flotilla('status')).toMatch(/busy.mount cannot be stopped: it is busy/);
    expect(await invocation('holder.service')).toBe(holder);
    await host().systemctl('stop', 'holder.service');
    await until(async () => expect(await host().read('/run/systemd/system/busy.mount')).toBeUndefined());
    expect((await host().attempt('findmnt', '/busy')).code).toBe(1);
  });

  test.concurrent("a new source of a mount restarts its managed users, and waits for the host's own", async () => {
    const user = `[Unit]\nRequiresMountsFor=/data\n${SLEEP}WorkingDirectory=/data\n`;
    await launch(unit('data.mount', tmpfs('data', 'size=1M')));
    await launch(unit('writer.service', user));
    await own('reader.service', user);
    const before = await invocations('reader.service', 'writer.service');
    await cluster.apply(unit('data.mount', tmpfs('data', 'size=1M', 'other')));
    await untilUnit(cluster, 'data.mount', /reader.service needs it/);
    expect(await invocations('reader.service', 'writer.service')).toEqual(before);
    await host().systemctl('stop', 'reader.service');
    await cluster.wait('data.mount');
    expect(await host().exec('findmnt', '-no', 'SOURCE', '/data')).toContain('other');
    await until(async () => expect(await invocation('writer.service')).not.toBe(before[1]));
  });

  test.concurrent('the members of a slice keep their processes, whatever is done to it', async () => {
    const limit = async () => (await host().show('app.slice', 'TasksMax')).TasksMax;
    await own('own.service', `${SLEEP}Slice=app.slice\n`);
    await launch(unit('member@.service', `${SLEEP}Slice=app.slice\n`, { replicas: 2 }));
    const members = () => invocations('own.service', 'member@1.service', 'member@2.service');
    const before = await members();
    for (const tasks of ['100', '200']) {
      await launch(unit('app.slice', `[Slice]\nTasksMax=${tasks}\n`));
      expect(await limit()).toBe(tasks);
    }
    for (const verb of ['restart', 'stop']) await cluster.flotilla(verb, 'app.slice', '--wait');
    await cluster.flotilla('delete', 'app.slice');
    await until(async () => expect(await limit()).toBe('infinity'));
    expect(await members()).toEqual(before);
  });

  test.concurrent('a target takes on a new member, and its others keep their processes', async () => {
    await host().write('/lib/systemd/system/extra.service', SLEEP);
    await launch(
      unit('stack.target', '[Unit]\nDescription=A\n'),
      unit('part.service', `[Unit]\nPartOf=stack.target\n${SLEEP}[Install]\nRequiredBy=stack.target\n`),
    );
    await own('own-part.service', tied('PartOf', 'stack.target'));
    const before = await invocations('part.service', 'own-part.service');
    await launch(unit('stack.target', '[Unit]\nWants=extra.service\n'));
    await untilState('extra.service', 'active');
    expect(await invocations('part.service', 'own-part.service')).toEqual(before);
    await cluster.flotilla('restart', 'part', '--wait');
    await cluster.flotilla('delete', 'stack.target', 'part');
    await untilState('stack.target', 'inactive');
    expect(await invocation('own-part.service')).toBe(before[1]);
  });

  test.concurrent('a revision stops its own process, with its own files', async () => {
    const stops = (word: string) =>
      unit(
        'stops.service',
        `${SLEEP}ExecStop=/bin/sh -c 'echo ${word} $$(cat %S/flotilla/files/%n/word) $$MAINPID >>/run/stops'\n`,
        { files: { word } },
      );
    await launch(stops('old'));
    const pid = await host().pid('stops.service');
    await launch(stops('new'));
    expect(await lines('/run/stops')).toEqual([`old old ${pid}`]);
    expect([0, pid]).not.toContain(await host().pid('stops.service'));
  });

  test.concurrent.each([
    ['plain', ''],
    ['stopper', 'ExecStop=/bin/true\n'],
  ])(
    'an update of a %s service restarts what is bound to it, and nothing that only requires it',
    async (name, more) => {
      const base = `${name}.service`;
      const [spared, bound] = [
        ['Requires', 'Requisite', 'Wants'],
        ['BindsTo', 'PartOf'],
      ];
      const pairs = (keys: string[]) => keys.flatMap((key) => [`${name}-${key}.service`, `${name}-own-${key}.service`]);
      await launch(unit(base, SLEEP + more));
      await launch(...[...spared, ...bound].map((key) => unit(`${name}-${key}.service`, tied(key, base))));
      for (const key of [...spared, ...bound]) await own(`${name}-own-${key}.service`, tied(key, base));
      const [kept, replaced] = [await invocations(...pairs(spared)), await invocations(...pairs(bound))];
      await launch(unit(base, edited(SLEEP + more)));
      await until(async () =>
        expect((await invocations(...pairs(bound))).filter((id) => replaced.includes(id))).toEqual([]),
      );
      expect(await invocations(...pairs(spared))).toEqual(kept);
      await cluster.flotilla('delete', name);
      await untilState(base, 'inactive');
      expect(await invocation(`${name}-own-Requires.service`)).toBe(kept[1]);
    },
  );

  test.concurrent.each(['BindsTo', 'Requires', 'Wants'])('a sidekick with %s= does not undo a stop', async (key) => {
    const [main, sidekick] = ['main', 'sidekick'].map((name) => `${name}-${key.toLowerCase()}`);
    const follower = (content: string) =>
      unit(`${sidekick}.service`, content, { placement: { machineOf: [`${main}.service`] } });
    await launch(unit(`${main}.service`, SLEEP), follower(tied(key, `${main}.service`)));
    await cluster.flotilla('stop', main, '--wait');
    await cluster.apply(follower(edited(tied(key, `${main}.service`))));
    await untilUnit(cluster, sidekick, key === 'Wants' ? /^True/ : /which is stopped/);
    await consistently(async () => (await host().activeState(`${main}.service`)) === 'inactive', 2000, 500);
    await cluster.flotilla('start', main, '--wait');
    await untilState(`${sidekick}.service`, 'active');
  });

  test.concurrent('a job that a service requires runs once', async () => {
    const app = (content: string) =>
      unit('app.service', content, { dependsOn: ['migrate.service'], placement: { machineOf: ['migrate.service'] } });
    await launch(unit('migrate.service', job('migrations')), app(tied('Requires', 'migrate.service')));
    await launch(app(edited(tied('Requires', 'migrate.service'))));
    await invocation('app.service');
    expect(await lines('/run/migrations')).toEqual(['ran']);
  });

  test.concurrent('a revision that lacks what it requires leaves the old process, and starts once that is there', async () => {
    await launch(unit('needy.service', SLEEP));
    const before = await invocation('needy.service');
    await cluster.apply(unit('needy.service', tied('Requires', 'needed.service')));
    await untilUnit(cluster, 'needy', /needed.service not found/);
    expect(await invocation('needy.service')).toBe(before);
    await launch(unit('needed.service', SLEEP));
    await until(async () => expect(await invocation('needy.service')).not.toBe(before));
  });

  test.concurrent('a new port of a socket opens, and a stop ends its service', async () => {
    const socket = (port: number) => unit('echo.socket', `[Socket]\nListenStream=127.0.0.1:${port}\n`);
    await launch(socket(7001), unit('echo.service', answering('hello'), beside('echo.socket')));
    expect(await ask(7001)).toBe('hello');
    await launch(socket(7002));
    await untilState('echo.service', 'active');
    expect([await ask(7001), await ask(7002)]).toEqual(['', 'hello']);
    await cluster.flotilla('stop', 'echo', '--wait');
    expect(await host().pid('echo.service')).toBe(0);
    expect(await ask(7002)).toBe('hello');
    await cluster.flotilla('stop', 'echo.socket', '--wait');
    expect(await ask(7002)).toBe('');
  });

  test.concurrent('a socket starts although its service came first', async () => {
    await launch(unit('early.service', SLEEP));
    await launch(unit('early.socket', '[Socket]\nListenStream=127.0.0.1:7003\n'));
    await until(() => invocations('early.socket', 'early.service'));
  });

  test.concurrent('a socket with Accept=yes starts its managed template', async () => {
    const template = (word: string) =>
      unit(
        'greet@.service',
        `[Service]\nStandardInput=socket\nExecStart=/bin/cat %S/flotilla/files/%p@.service/word\n`,
        { ...beside('greet.socket'), files: { word } },
      );
    await launch(unit('greet.socket', '[Socket]\nListenStream=127.0.0.1:7004\nAccept=yes\n'), template('hello'));
    expect(await ask(7004)).toBe('hello');
    await launch(template('again'));
    expect(await ask(7004)).toBe('again');
    await cluster.flotilla('delete', 'greet@.service', 'greet.socket');
    await until(async () =>
      expect(await host().sh('find /run/systemd/system /var/lib/flotilla/files -name "greet*"')).toBe(''),
    );
  });

  test.concurrent('a stop ends the run that a timer has started', async () => {
    await launch(
      unit('long.timer', '[Timer]\nOnActiveSec=1ms\nAccuracySec=1ms\n'),
      unit('long.service', `${SLEEP}Type=oneshot\n`, beside('long.timer')),
    );
    await untilState('long.service', 'activating');
    await cluster.flotilla('stop', 'long', '--wait');
    expect(await host().pid('long.service')).toBe(0);
  });

  test.concurrent.each([
    ['calendar', () => `OnCalendar=${utc(Date.now() - 1000)}\nPersistent=true`],
    ['active', () => 'OnActiveSec=1s\nOnUnitActiveSec=1h'],
    ['boot', () => 'OnBootSec=1s'],
  ])('an edit of a timer (%s) moves its next tick, and neither runs nor interrupts its job', async (name, first) => {
    const schedule = first();
    const timer = (year: number) =>
      unit(`${name}.timer`, `[Timer]\n${schedule}\nOnCalendar=${year}-01-01\nAccuracySec=1ms\n`);
    const waits = `[Unit]\nRequires=${name}.timer\n${job(name, `ExecStart=/bin/sh -c 'until test -e /run/${name}-go; do sleep 0.3; done'\n`)}`;
    await host().sh(
      `mkdir -p /var/lib/systemd/timers; touch -d 2020-01-01 /var/lib/systemd/timers/stamp-${name}.timer`,
    );
    await launch(timer(2097), unit(`${name}.service`, waits, beside(`${name}.timer`)));
    await until(async () => expect(await lines(`/run/${name}`)).toEqual(['ran']));
    const { InvocationID } = await host().show(`${name}.service`, 'InvocationID');
    await launch(timer(2098));
    expect(await host().show(`${name}.service`, 'InvocationID', 'ActiveState')).toEqual({
      InvocationID,
      ActiveState: 'activating',
    });
    await host().write(`/run/${name}-go`, '');
    await untilState(`${name}.service`, 'inactive');
    await launch(timer(2099));
    await consistently(async () => (await lines(`/run/${name}`)).length === 1, 2500, 500);
    const next = await host().show(`${name}.timer`, 'NextElapseUSecRealtime', 'NextElapseUSecMonotonic');
    expect(next.NextElapseUSecRealtime).toContain('2099');
    expect(next.NextElapseUSecMonotonic !== '0').toBe(name === 'active');
  });

  test.concurrent("a timer's job that is edited in mid-run does its remaining steps", async () => {
    const backup = (version: number) =>
      unit(
        'backup.service',
        `[Service]\nType=oneshot\nExecStart=/bin/sh -c 'until test -e /run/dumped; do sleep 0.${version}; done'\nExecStart=/bin/sh -c 'echo upload ${version} >>/run/uploads'\n`,
        beside('backup.timer'),
      );
    await launch(unit('backup.timer', '[Timer]\nOnActiveSec=1ms\nAccuracySec=1ms\n'), backup(1));
    await untilState('backup.service', 'activating');
    await cluster.apply(backup(2));
    await untilUnit(cluster, 'backup', /left to finish/);
    await host().write('/run/dumped', '');
    await cluster.wait('backup');
    await cluster.flotilla('run', 'backup', '--wait');
    expect(await lines('/run/uploads')).toEqual(['upload 1', 'upload 2']);
  });

  test.concurrent('an instance with an escaped name reads its files', async () => {
    const content = `${SLEEP}EnvironmentFile=%S/flotilla/files/%n/site.env\nExecStartPre=/bin/sh -c 'echo $$SITE >>/run/sites'\n`;
    await launch(
      unit('site@.service', content, { instances: ['plain', 'eu\\x2dwest'], files: { 'site.env': 'SITE=read\n' } }),
    );
    expect(await lines('/run/sites')).toEqual(['read', 'read']);
  });

  test.concurrent("of two units with systemd's Conflicts=, the one that runs stays", async () => {
    await launch(unit('incumbent.service', SLEEP));
    const before = await invocation('incumbent.service');
    await cluster.apply(unit('rival.service', tied('Conflicts', 'incumbent.service')));
    await untilUnit(cluster, 'rival', /^False .*would stop incumbent.service/);
    expect(await invocation('incumbent.service')).toBe(before);
    await cluster.flotilla('stop', 'incumbent');
    await untilState('rival.service', 'active');
  });

  test.concurrent("the agent does not fight a unit of the host's own that conflicts", async () => {
    await launch(unit('ours.service', SLEEP));
    await own('theirs.service', tied('Conflicts', 'ours.service'));
    const before = await invocation('theirs.service');
    await untilUnit(cluster, 'ours', /^False .*would stop theirs.service/);
    expect(await invocation('theirs.service')).toBe(before);
    await host().systemctl('stop', 'theirs.service');
    await untilState('ours.service', 'active');
  });

  test.concurrent('no way round starts a unit whose required job has failed, or whose requirement is stopped', async () => {
    await cluster.apply(
      unit('schema.service', '[Service]\nType=oneshot\nExecStart=/bin/false\n'),
      unit('shop.service', tied('Requires', 'schema.service')),
      unit('shop.target', '[Unit]\nWants=shop.service\n'),
    );
    await launch(
      unit('low.service', SLEEP),
      unit('mid.service', tied('Requires', 'low.service')),
      unit('top.service', tied('Requires', 'mid.service')),
    );
    await cluster.flotilla('stop', 'low', '--wait');
    await untilUnit(cluster, 'top', /waits for mid.service/);
    await cluster.wait('shop.target');
    await untilUnit(cluster, 'shop', /schema.service, which has failed/);
    expect(await host().activeUnits('shop.service', 'low.service', 'mid.service', 'top.service')).toEqual([]);
  });

  test.concurrent("a unit that requires a job still stops what it conflicts with, and a target stops no one's rival", async () => {
    await own('legacy.service', SLEEP);
    await launch(unit('prepare.service', job('prepared')), unit('seated.service', SLEEP));
    const seated = await invocation('seated.service');
    await cluster.apply(unit('usurper.service', tied('Conflicts', 'seated.service')));
    await untilUnit(cluster, 'usurper', /would stop/);
    await launch(
      unit(
        'modern.service',
        `[Unit]\nConflicts=legacy.service\n${tied('Requires', 'prepare.service')}[Install]\nWantedBy=modern.target\n`,
      ),
    );
    await launch(unit('modern.target', '[Unit]\nWants=usurper.service\n'));
    await untilState('legacy.service', 'inactive');
    expect([await invocation('seated.service'), await lines('/run/prepared')]).toEqual([seated, ['ran']]);
  });

  test.concurrent('a sidekick comes back with the fix of its main unit', async () => {
    await launch(unit('engine.service', SLEEP), unit('gauge.service', tied('BindsTo', 'engine.service')));
    await cluster.apply(unit('engine.service', `${SLEEP}ExecStartPre=/bin/false\n`));
    await untilState('engine.service', 'failed');
    await launch(unit('engine.service', edited(SLEEP)));
    await untilState('gauge.service', 'active');
  });

  test.concurrent('the user of a mount neither undoes its stop nor runs on the folder beneath', async () => {
    const user = `[Unit]\nRequiresMountsFor=/spool\n${SLEEP}ExecStartPre=/bin/sh -c 'echo on $$(findmnt -no FSTYPE /spool) >>/run/spooled'\n`;
    await launch(unit('spool.mount', tmpfs('spool', 'size=1M')), unit('spooler.service', user));
    await cluster.flotilla('stop', 'spool.mount', '--wait');
    await untilUnit(cluster, 'spooler', /spool.mount, which is stopped/);
    await cluster.flotilla('start', 'spool.mount', '--wait');
    await untilState('spooler.service', 'active');
    await cluster.flotilla('delete', 'spool.mount');
    await until(async () =>
      expect(await cluster.flotilla('get', 'assignments', '-o', 'json')).toContain('spooler.service needs it'),
    );
    await cluster.flotilla('delete', 'spooler');
    await untilState('spool.mount', 'inactive');
    expect(await lines('/run/spooled')).toEqual(['on tmpfs', 'on tmpfs']);
  });

  test.concurrent('a timer that requires its job runs it at its first start only', async () => {
    const timer = (year: number, more = '') =>
      unit('eager.timer', `[Unit]\nRequires=eager.service\n${more}[Timer]\nOnCalendar=${year}-01-01\n`);
    await launch(timer(2097), unit('eager.service', job('eager'), beside('eager.timer')));
    await until(async () => expect(await lines('/run/eager')).toEqual(['ran']));
    await launch(timer(2098));
    await launch(timer(2098, 'After=network.target\n'));
    await cluster.flotilla('run', 'eager', '--wait');
    expect(await lines('/run/eager')).toEqual(['ran', 'ran']);
  });

  test.concurrent('a socket that gets another service leaves the first one stopped', async () => {
    const socket = (name: string) =>
      unit('switch.socket', `[Socket]\nListenStream=127.0.0.1:7007\nService=${name}.service\n`);
    await launch(
      socket('blue'),
      ...['blue', 'green'].map((name) => unit(`${name}.service`, answering(name), beside('switch.socket'))),
    );
    expect(await ask(7007)).toBe('blue');
    await launch(socket('green'));
    expect([await ask(7007), await host().activeState('blue.service')]).toEqual(['green', 'inactive']);
  });

  const server = (port: number) =>
    `[Service]\nExecStart=/usr/bin/python3 -Sc "import socket; s = socket.create_server(('127.0.0.1', ${port})); [s.accept()[0].send(b'%N') for _ in iter(int, 1)]"\nExecStop=/bin/sleep 2\n`;

  test.concurrent('a renamed service gets its port', async () => {
    const apply = async (name: string) => {
      await host().write(`${cluster.folder}/renamed.yaml`, unit(`${name}.service`, server(7005)));
      await cluster.flotilla('apply', '-f', `${cluster.folder}/renamed.yaml`, '--prune');
      await until(async () => expect(await ask(7005)).toBe(name));
    };
    await apply('old');
    await apply('new');
    expect(await host().journal('new.service')).not.toContain('already in use');
  });

  test.concurrent('so does one that arrives before the old one is deleted', async () => {
    await launch(unit('former.service', server(7006)));
    await until(async () => expect(await ask(7006)).toBe('former'));
    await cluster.apply(unit('latter.service', server(7006)));
    await untilState('latter.service', 'failed');
    await cluster.flotilla('delete', 'former');
    await until(async () => expect(await ask(7006)).toBe('latter'));
  });

  test('a persistent unit for a late stage starts at boot, and so does one for a target that never comes', async () => {
    await host().write(
      '/lib/systemd/system/final.service',
      '[Unit]\nAfter=multi-user.target\n[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\n[Install]\nWantedBy=late.target\n',
    );
    await host().write(
      '/lib/systemd/system/late.target',
      '[Unit]\nAfter=multi-user.target\n[Install]\nWantedBy=multi-user.target\n',
    );
    await host().systemctl('enable', 'final.service', 'late.target');
    const persistent = (name: string, target: string) =>
      unit(name, `[Unit]\nAfter=final.service\n${SLEEP}[Install]\nWantedBy=${target}\n`, {
        persistent: true,
        placement: { global: true },
      });
    await launch(persistent('late.service', 'late.target'), persistent('aside.service', 'never.target'));
    await host().systemctl('disable', 'flotilla-agent.service');
    await host().powerOff();
    await host().powerOn();
    await until(() => invocations('late.service', 'aside.service', 'final.service'));
  });
});
