import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { eventually } from '../support/eventually.ts';
import { hostContract } from '../support/host-contract.ts';
import { openTestHost } from '../support/real-host.ts';
import { TestHost } from '../support/testhost.ts';

const machine = new TestHost({ prefix: 'adapter' });
beforeAll(() => machine.powerOn());
afterAll(() => machine.down());

describe('the system manager', () => {
  hostContract({ connect: () => openTestHost(machine), eventually });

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

  hostContract({ connect, eventually });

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
