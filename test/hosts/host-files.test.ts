/** The script that writes host files, against what a host's users and its past can put in its way. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { eventually } from '../support/eventually.ts';
import { openTestHost } from '../support/real-host.ts';
import { canRunHosts } from '../support/scenario.ts';
import { never } from '../support/store-contract.ts';
import { TestHost } from '../support/testhost.ts';

describe.runIf(canRunHosts())('host files', () => {
  const machine = new TestHost({ prefix: 'files' });
  let host;
  const sync = (...files) => host.hostFiles.sync({ owner: 'a.service', store: '', files }, never);
  const check = (...files) => host.hostFiles.check({ owner: 'a.service', store: '', files }, never);
  const asUser = (script: string) =>
    machine.exec('setpriv', '--reuid=nobody', '--clear-groups', '--regid=nogroup', 'sh', '-ec', script);

  beforeAll(async () => {
    await machine.powerOn();
    await machine.sh(
      'mkdir -p /srv/t/own /srv/t/secret /srv/t/ro; chown nobody /srv/t/own; echo secret >/srv/t/secret/f',
    );
    await machine.sh(
      'mount --bind -o ro /srv/t/ro /srv/t/ro; mkfifo /srv/t/fifo; ln -s own /srv/t/link; ln -s loop /srv/t/loop',
    );
    host = await openTestHost(machine);
  });
  afterAll(() => {
    host?.close();
    return machine.down();
  });

  test('have their text, mode and owner, which are repaired, and leave no trace', async () => {
    const before = await machine.inventory('/srv/t');
    const odd = {
      path: "/srv/t/new/a b/-$(x) 'é*\\n",
      content: '\uFEFFno newline\r\n\0$x %n',
      mode: '4750',
      owner: 'nobody',
      group: 7,
    };
    const files = [odd, { path: '/srv/t/link/empty', content: '' }];
    const stat = () => machine.exec('stat', '-c', '%a %U %g', odd.path, '/srv/t/own/empty', '/srv/t/new');
    for (const _ of ['written', 'repaired']) {
      expect(await check(...files)).toEqual({ inPlace: false });
      await sync(...files);
      expect([await check(...files), await stat()]).toEqual([
        { inPlace: true },
        '4750 nobody 7\n644 root 0\n755 root 0',
      ]);
      expect(await host.files.holds(odd.path, odd.content)).toBe(true);
      await machine.exec('chmod', '600', odd.path);
    }
    await sync();
    expect(await machine.inventory('/srv/t')).toBe(before);
  });

  test('put back a file or a link that they replaced, with its mode, owner and time', async () => {
    await machine.sh(
      'cd /srv/t; echo old >old; chown 7:7 old; chmod 640 old; touch -d 2001-02-03 old; ln -s secret/f old-link',
    );
    const before = await machine.inventory('/srv/t');
    const files = ['old', 'old-link'].map((name) => ({ path: `/srv/t/${name}`, content: 'new\n', replace: true }));
    await sync(...files);
    expect(await machine.exec('cat', '/srv/t/old', '/srv/t/old-link', '/srv/t/secret/f')).toBe('new\nnew\nsecret');
    await sync();
    expect(await machine.inventory('/srv/t')).toBe(before);
  });

  test.each([
    [{ path: '/srv/t/secret', replace: true }, 'is not a file'],
    [{ path: '/srv/t/fifo', replace: true }, 'is not a file'],
    [{ path: '/srv/t/secret/f/g' }, 'is not a folder'],
    [{ path: '/srv/t/ro/deep/f' }, 'read-only'],
    [{ path: '/srv/t/loop/f' }, 'loop of links'],
    [{ path: '/srv/t/f', owner: 'stranger' }, 'no user stranger'],
    [{ path: '/srv/t/f', group: 'strangers' }, 'no group strangers'],
  ])('are refused as %j', async (file, cause) => {
    expect((await check({ content: '', ...file })).refusal).toContain(cause);
  });

  test('are one file under two names', async () => {
    const [first, second] = ['own', 'link'].map((folder) => ({
      path: `/srv/t/${folder}/same`,
      content: '',
      replace: true,
    }));
    expect((await check(first, second)).refusal).toContain('another name');
    await sync(first);
    expect(await host.hostFiles.check({ owner: 'b', store: '', files: [second] }, never)).toEqual({
      refusal: '/srv/t/link/same belongs to a.service',
    });
    await sync();
  });

  test('touch nothing that a mount brings to their path, and keep an original whose disk is away', async () => {
    await machine.sh('cd /srv/t; mkdir disk mnt; echo theirs >disk/f');
    const file = { path: '/srv/t/mnt/f', content: 'ours\n' };
    await sync(file);
    await machine.sh('mount -t tmpfs tmpfs /srv/t/mnt; cp /srv/t/disk/f /srv/t/mnt');
    await expect(sync(file)).rejects.toThrow("is not Flotilla's");
    expect(await sync()).toEqual([expect.stringContaining('not removed')]);
    expect(await machine.read(file.path)).toBe('theirs\n');

    await sync({ ...file, replace: true });
    await machine.exec('umount', '/srv/t/mnt');
    const [warning] = await sync();
    expect(await machine.read(`${/kept in (.*)/.exec(warning)[1]}/original`)).toBe('theirs\n');
  });

  test("are given up even if a user's link has put them out of reach", async () => {
    await asUser('mkdir /srv/t/own/d');
    await sync({ path: '/srv/t/own/d/f', content: '' });
    await asUser('cd /srv/t/own; mv d e; ln -s e d');
    expect([await sync(), await host.hostFiles.owners()]).toEqual([[expect.stringContaining('behind the link')], []]);
  });

  test('are restored by an undo as far as they can be, over whatever has taken their place', async () => {
    await machine.sh('echo default >/srv/t/made-meanwhile');
    const files = [
      { path: '/srv/t/unowned', content: '', owner: 'stranger' },
      { path: '/srv/t/made-meanwhile', content: 'ours\n' },
    ];
    const set = { owner: 'a.service', store: '', files };
    await host.undo.arm({ set, unit: 'a.service', job: 'none', afterSeconds: 0 }, never);
    await eventually(async () => expect(await host.undo.state()).toBe('done'));
    expect(await machine.read('/srv/t/made-meanwhile')).toBe('ours\n');
    await host.undo.clear(never);
    await sync();
    expect(await machine.read('/srv/t/made-meanwhile')).toBe('default\n');
  });

  test("follow no link of a user's, planted before, afterwards or meanwhile", async () => {
    const before = await machine.inventory('/srv/t/secret');
    const file = { path: '/srv/t/own/dir/f', content: 'ours\n', replace: true, owner: 'nobody' };
    await asUser('ln -s ../secret /srv/t/own/dir');
    await expect(sync(file)).rejects.toThrow('behind the link /srv/t/own/dir');

    await asUser('cd /srv/t/own; rm dir; mkdir dir; ln -s ../../secret/f dir/f; ln -s ../../secret dir/.flotilla-new');
    await sync(file);
    await asUser('cd /srv/t/own; ln -sf ../../secret/f dir/f');
    await sync(file);
    expect(await machine.sh('stat -c %F /srv/t/own/dir/f')).toBe('regular file');

    const swap =
      'import os\nos.chdir("/srv/t/own")\nos.symlink("../secret", "b")\nwhile not os.path.exists("../stop"):\n for x, y in ("dir", "a"), ("b", "dir"), ("dir", "b"), ("a", "dir"): os.rename(x, y)';
    const racing = machine
      .exec('timeout', '60', 'setpriv', '--reuid=nobody', '--clear-groups', '--regid=nogroup', 'python3', '-c', swap)
      .catch(() => {});
    for (let round = 0; round < 15; round++) await sync({ ...file, content: `${round}` }).catch(() => {});
    await machine.write('/srv/t/stop', '');
    await racing;
    expect(await machine.inventory('/srv/t/secret')).toBe(before);
  });
});
