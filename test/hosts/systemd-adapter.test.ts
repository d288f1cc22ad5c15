import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { sha256 } from '../../src/crd/json.ts';
import { seal } from '../../src/secrets/age.ts';
import { eventually } from '../support/eventually.ts';
import { hostContract } from '../support/host-contract.ts';
import { installGenerator } from '../support/podman.ts';
import { openTestHost } from '../support/real-host.ts';
import { TestHost } from '../support/testhost.ts';

const machine = new TestHost({ prefix: 'adapter' });
const web = createServer(({ url }, response) => response.end(url.slice(1)));
const serve = (text: string) => ({ url: `http://127.0.0.1:${web.address().port}/${text}`, sha256: sha256(text) });
beforeAll(async () => {
  await Promise.all([machine.powerOn(), once(web.listen(0, '127.0.0.1'), 'listening')]);
  await installGenerator(machine);
});
afterAll(() => {
  web.close();
  return machine.down();
});

describe('the system manager', () => {
  hostContract({ connect: () => openTestHost(machine), eventually, seal, serve });

  test.each([
    ['pre', 'ExecStartPre=/bin/false\nExecStart=/bin/sleep 600', 'ExecStartPre=/bin/false'],
    ['post', 'ExecStartPost=/bin/false\nExecStart=/bin/sleep 600', 'ExecStartPost=/bin/false'],
    ['second', 'Type=oneshot\nExecStart=/bin/true\nExecStart=/bin/false', 'ExecStart=/bin/false'],
  ])('reads which of several commands failed before it reloads, and never guesses: %s', async (id, lines, command) => {
    const [host, later] = [await openTestHost(machine), await openTestHost(machine)];
    const [name, { signal }] = [`${id}.service`, new AbortController()];
    const ends = async ({ systemd }) => (await systemd.states([name], signal)).get(name).ends;
    await machine.write(`/run/systemd/system/${name}`, `[Service]\n${lines}\n`);
    await host.systemd.enqueue('start', name, signal);
    await eventually(async () => expect(await machine.activeState(name)).toBe('failed'));
    // Signals come before the answer to any later call.
    await host.systemd.isShuttingDown(signal);
    await host.systemd.daemonReload(signal);
    expect(await ends(host)).toMatchObject([{ command, exit: { status: 1, killed: false } }]);
    expect(await ends(later)).toMatchObject([{ result: 'exit-code', command: undefined }]);
    host.close();
    later.close();
  });

  test('takes a logind that hangs for one that delays no shutdown, and keeps its connection', async () => {
    const { systemd, close } = await openTestHost(machine);
    const changes = [];
    systemd.onChange((name) => changes.push(name));
    await machine.systemctl('start', 'systemd-logind');
    await machine.systemctl('kill', '--signal=STOP', 'systemd-logind');
    expect(await systemd.isShuttingDown(new AbortController().signal)).toBe(false);
    expect(changes).toEqual([]);
    close();
  });

  test.each(['size=4k', 'nr_inodes=2'])("overwrites the agent's notes, and nothing else, with %s", async (limit) => {
    const { files, folders, close } = await openTestHost(machine);
    const folder = `${folders.runtime}/${limit}`;
    await machine.sh(`mkdir -p ${folder}; mount -t tmpfs -o ${limit} tmpfs ${folder}; echo 100 >${folder}/note`);
    expect(await files.room(folder)).toBe(0);
    for (const text of ['é, and longer\n', '9\n']) {
      await files.write(`${folder}/note`, text, { secret: true });
      expect(await files.read(`${folder}/note`)).toBe(text);
    }
    await expect(files.write(`${folder}/note`, '1')).rejects.toThrow('ENOSPC');
    await expect(files.write(`${folder}/new`, '1', { secret: true })).rejects.toThrow('ENOSPC');
    close();
  });
});

describe('a user manager', () => {
  const env = { HOME: '/srv/someone', XDG_RUNTIME_DIR: '/run/someone' };
  const connect = () => openTestHost(machine, { user: true, env });

  beforeAll(async () => {
    const units = `${env.HOME}/.config/systemd/user`;
    const bus = 'dbus-daemon --session --address=systemd: --nofork --systemd-activation';
    await machine.write(`${units}/dbus.socket`, '[Socket]\nListenStream=%t/bus\n');
    await machine.write(`${units}/dbus.service`, `[Unit]\nRequires=dbus.socket\n[Service]\nExecStart=${bus}\n`);
    await machine.write(`${units}/default.target`, '[Unit]\nWants=basic.target dbus.service\n');
    const variables = Object.entries(env).map(([key, value]) => `--setenv=${key}=${value}`);
    await machine.exec(
      'systemd-run',
      '-pType=notify',
      '-pDelegate=yes',
      '-pRuntimeDirectory=someone',
      ...variables,
      '/lib/systemd/systemd',
      '--user',
    );
    const host = await connect();
    await eventually(() => host.systemd.states([], new AbortController().signal));
    host.close();
  });

  hostContract({ connect, eventually, seal, serve });

  test('its units find delivered files under %S', async () => {
    const { files, folders, systemd, close } = await connect();
    await files.write(`${folders.delivered}/reader.service/note`, 'hello', { secret: true });
    await files.write(
      `${folders.runtimeUnits}/reader.service`,
      '[Service]\nExecStart=cp %S/flotilla/files/%n/note /run/note\n',
    );
    await systemd.enqueue('start', 'reader.service', new AbortController().signal);
    await eventually(async () => expect(await machine.read('/run/note')).toBe('hello'));
    close();
  });
});
