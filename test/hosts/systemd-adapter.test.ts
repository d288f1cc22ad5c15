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
