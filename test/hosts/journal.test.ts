/** The agent's side of `flotilla logs`, on a real journal. */
import { readdirSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { MAX_LINE } from '../../src/crd/lines.ts';
import type { Journal, LogQuery } from '../../src/crd/logs.ts';
import { managedJournal } from '../../src/daemon/journal.ts';
import { MAX_READERS } from '../../src/systemd/journal.ts';
import type { LocalHost } from '../../src/systemd/open-host.ts';
import { eventually } from '../support/eventually.ts';
import { openTestHost } from '../support/real-host.ts';
import { TestHost } from '../support/testhost.ts';

const machine = new TestHost({ prefix: 'journal' });
const STREAMS = 'flotilla-internal-stream-*';
let host: LocalHost;
let journal: Journal;

const streams = () => machine.systemctl('list-units', '--all', '--plain', '--no-legend', STREAMS);
const said = (lines: readonly string[]) => lines.flatMap((line) => / sh\[\d+\]: (.*)/.exec(line)?.[1] ?? []);

/** The unit stays until its lines are in the journal, which asks whose a process is only when it reads them. */
async function say(unit: string, script: string, ...flags: string[]) {
  const mark = `--grep=${script.split(' ').at(-1)}$`;
  const quiet = ['-pLogLevelMax=notice', '-pSyslogLevel=notice', '-pLogRateLimitIntervalSec=0'];
  await machine.exec('systemd-run', `--unit=${unit}`, ...quiet, ...flags, 'sh', '-c', `${script}; exec sleep 600`);
  await eventually(() => machine.exec('journalctl', `--unit=${unit}`, '--lines=1', mark));
  await machine.systemctl('stop', unit);
}

async function read(query: LogQuery, from = journal) {
  const lines: string[] = [];
  for await (const batch of from(query, new AbortController().signal)) lines.push(...batch);
  return lines;
}

function follow(query: LogQuery) {
  const lines: string[] = [];
  const reader = new AbortController();
  const ended = (async () => {
    for await (const batch of journal({ ...query, follow: true }, reader.signal)) lines.push(...batch);
  })().catch((error) => error.message);
  const stop = () => {
    reader.abort(new Error('enough'));
    return ended;
  };
  return { lines, ended, stop };
}

const untilFollowing = () =>
  eventually(() => machine.sh('ls -l /proc/$(pgrep -f "^[a-z/]*journalctl.*--follow")/fd | grep inotify'));

beforeAll(async () => {
  await machine.powerOn();
  host = await openTestHost(machine);
  journal = managedJournal(host, { manages: (name) => !name.startsWith('systemd-') });
  await machine.write('/run/flotilla/streams/left-by-a-killed-agent', '');
});
afterEach(() =>
  eventually(async () => {
    expect(await streams()).toBe('');
    expect(await machine.sh('ls /run/flotilla/streams; pgrep -a journalctl || true')).toBe('');
  }),
);
afterAll(() => {
  host?.close();
  return machine.down();
});

describe("a host's journal", () => {
  let since: number;
  beforeAll(async () => {
    await say('talk', 'seq 1 3');
    since = Math.floor(Date.now() / 1000) + 1;
    await eventually(() => Date.now() > since * 1000);
    await say('talk', 'seq 4 6');
  });

  test('gives the lines that journalctl prints', async () => {
    const lines = await read({ unitName: 'talk.service' });
    expect(lines.join('\n')).toBe(await machine.exec('journalctl', '--unit=talk.service'));
    expect(said(lines)).toEqual([...'123456']);
  });

  test.each([
    [2, false, '56'],
    [0, false, ''],
    [undefined, true, '456'],
    [2, true, '56'],
    [5, true, '456'],
  ])('gives the last %s lines, with since: %s', async (lines, recent, expected) => {
    const query = { unitName: 'talk.service', lines, since: recent ? since : undefined };
    expect(said(await read(query))).toEqual([...expected]);
  });

  test('takes a drop-in for its target, and a template for its instances', async () => {
    await say('each@a', 'echo one');
    await say('each@b', 'echo two');
    expect(said(await read({ unitName: 'each@.service' }))).toEqual(['one', 'two']);
    expect(said(await read({ unitName: 'each@b.service.d/more.conf' }))).toEqual(['two']);
    await expect(read({ unitName: 'unused@.service' })).rejects.toThrow('no instance has written');
  });

  test('refuses a unit that the agent does not manage, and a pattern', async () => {
    await expect(read({ unitName: 'systemd-journald.service' })).rejects.toThrow('has not installed');
    await expect(read({ unitName: '*.service' })).rejects.toThrow('may hold only');
  });

  test('follows from a time', async () => {
    const reader = follow({ unitName: 'talk.service', since });
    await eventually(() => expect(said(reader.lines)).toEqual([...'456']));
    await reader.stop();
  });

  test('follows from the last lines', async () => {
    const reader = follow({ unitName: 'talk.service', lines: 1, since });
    await eventually(() => expect(said(reader.lines)).toEqual(['6']));
    await say('talk', 'echo 7');
    await eventually(() => expect(said(reader.lines)).toEqual(['6', '7']));
    expect(await reader.stop()).toBe('enough');
  });

  test.each([0, 100])('follows a unit that has written nothing yet from its first line, given %i', async (lines) => {
    const reader = follow({ unitName: `new-${lines}.service`, lines });
    await untilFollowing();
    await say(`new-${lines}`, 'seq 1 3');
    await eventually(() => expect(said(reader.lines)).toEqual([...'123']));
    await reader.stop();
  });

  test('fails when a journalctl that follows is ended', async () => {
    const reader = follow({ unitName: 'talk.service' });
    await eventually(() => reader.lines.length > 0);
    await machine.systemctl('stop', STREAMS);
    expect(await reader.ended).toBe('journalctl has ended');
  });

  test('keeps no descriptor open, however a read ends', async () => {
    const open = () => readdirSync('/proc/self/fd').length;
    const before = open();
    await read({ unitName: 'talk.service' });
    await read({ unitName: 'unused@.service' }).catch(() => {});
    await follow({ unitName: 'talk.service' }).stop();
    const reader = new AbortController();
    await journal({ unitName: 'talk.service', follow: true }, reader.signal)[Symbol.asyncIterator]().next();
    reader.abort();
    await eventually(() => open() <= before);
  });

  test('cuts a line that is too long', async () => {
    await machine.write(
      '/run/long.py',
      `import socket, time
entry = b"PRIORITY=5\\nMESSAGE=" + b"x" * 100000 + b"\\n"
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(entry, "/run/systemd/journal/socket")
print("done", flush=True)
time.sleep(600)`,
    );
    await say('long', 'python3 /run/long.py done');
    const lengths = (await read({ unitName: 'long.service' })).map((line) => line.length);
    expect(Math.max(...lengths)).toBe(MAX_LINE + 1);
  });

  test('holds journalctl up while nothing is taken, and ends it when the reader leaves', async () => {
    await say('flood', 'seq -f %0999g 1 3000; echo end');
    const complaints = () => machine.exec('journalctl', '--quiet', '--priority=warning', `--unit=${STREAMS}`);
    const before = await complaints();
    for await (const _ of journal({ unitName: 'flood.service' }, new AbortController().signal)) {
      await eventually(() => machine.sh('grep sock_alloc_send /proc/$(pgrep -x journalctl)/wchan'));
      break;
    }
    await eventually(async () => expect(await streams()).toBe(''));
    expect(await complaints()).toBe(before);
  });

  test('has room for a bounded number of readers, which an aborted one gives back at once', async () => {
    const readers = Array.from({ length: MAX_READERS }, () => new AbortController());
    const query = { unitName: 'talk.service', follow: true };
    const iterators = readers.map(({ signal }) => journal(query, signal)[Symbol.asyncIterator]());
    await Promise.all(iterators.map((each) => each.next()));
    await expect(read({ unitName: 'talk.service' })).rejects.toThrow(`${MAX_READERS} readers`);
    for (const reader of readers) reader.abort();
    expect(await read({ unitName: 'talk.service', lines: 1 })).toHaveLength(1);
  });

  test("under a user's manager, gives that manager's unit and not the system's of the same name", async () => {
    const env = { HOME: '/root', XDG_RUNTIME_DIR: '/run/user/0' };
    const units = '/root/.config/systemd/user';
    const bus = 'dbus-daemon --session --address=systemd: --nofork --systemd-activation';
    await machine.write(`${units}/dbus.socket`, '[Socket]\nListenStream=%t/bus\n');
    await machine.write(`${units}/dbus.service`, `[Unit]\nRequires=dbus.socket\n[Service]\nExecStart=${bus}\n`);
    await machine.write(`${units}/talk.service`, '[Service]\nExecStart=sh -c "echo mine; exec sleep 600"\n');
    await machine.write(`${units}/default.target`, '[Unit]\nWants=basic.target dbus.service talk.service\n');
    await machine.systemctl('start', 'user@0.service');
    const own = await openTestHost(machine, { user: true, env });
    const from = await own.openJournal();
    await eventually(async () => expect(said(await read({ unitName: 'talk.service' }, from))).toEqual(['mine']));
    expect(said(await read({ unitName: 'talk.service' }))).not.toContain('mine');
    own.close();
  });
});
