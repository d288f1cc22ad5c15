import { describe, expect, test } from 'vitest';
import { changeOf } from '../../../src/unit/change.ts';
import { restartsWith } from '../../../src/unit/ties.ts';
import { parseTimespan } from '../../../src/unit/timespan.ts';
import { parseWorkload } from '../../../src/unit/workload.ts';

const SERVICE = '[Service]\nExecStart=/bin/app\nExecReload=/bin/true\n';
const MOUNT = '[Mount]\nWhat=/dev/sdb\nWhere=/a\n';
const AFTER = '[Unit]\nAfter=network.target\n';

describe('what a line more does', () => {
  test.each([
    ['a.service', SERVICE, 'Nice=1', 'restart'],
    ['a.service', SERVICE, '# a comment', undefined],
    ['a.service', '[Service]\nType=oneshot\nExecStart=/bin/app\n', 'Nice=1', 'rerun'],
    ['a.socket', '[Socket]\nListenStream=1\n', 'ListenStream=2', 'restart'],
    ['a.timer', '[Timer]\nOnCalendar=daily\n', 'OnCalendar=hourly', 'rearm'],
    ['a.timer', '[Timer]\nOnCalendar=daily\n', AFTER, 'none'],
    ['a.path', '[Path]\nPathExists=/a\n', 'PathExists=/b', 'rearm'],
    ['a.mount', MOUNT, 'Options=ro', 'remount'],
    ['a.mount', MOUNT, 'Options=ro,bind', 'restart'],
    ['a.mount', MOUNT, 'Options=subvol=b', 'restart'],
    ['a.mount', MOUNT, 'What=/dev/sdc', 'restart'],
    ['a.mount', MOUNT, 'TimeoutSec=5', 'none'],
    ['a.automount', '[Automount]\nWhere=/a\n', 'TimeoutIdleSec=5', 'none'],
    ['a.swap', '[Swap]\nWhat=/a\n', 'Priority=1', 'restart'],
    ['a.swap', '[Swap]\nWhat=/a\n', AFTER, 'none'],
    ['a.slice', '[Slice]\nTasksMax=1\n', 'TasksMax=2', 'none'],
    ['a.target', AFTER, 'Wants=b.service', 'none'],
    ['a.device', AFTER, 'JobTimeoutSec=1', 'none'],
  ])('%s %j + %j: %s', (unitName, content, line, action) => {
    const [from, to] = [content, `${content}${line}\n`].map((each) => parseWorkload({ unitName, content: each }));
    expect(changeOf(from, {}, to)?.action).toBe(action);
  });
});

test.each([
  ['', false, 'restart'],
  ['', true, 'reload'],
  ['EnvironmentFile=%S/flotilla/files/%n/other.env', true, 'reload'],
  ['EnvironmentFile=/etc/app.conf', true, 'reload'],
  ['EnvironmentFile=-%S/flotilla/files/%n/app.conf', true, 'restart'],
  ['EnvironmentFile=/var/lib/flotilla/files/a.service/*.conf', true, 'restart'],
  ['LoadCredential=conf:%S/flotilla/files/%n/app.conf', true, 'restart'],
  ['LoadCredential=all:%S/flotilla/files/%n', true, 'restart'],
])('a new app.conf beside %j, with update.reload %s, is a %s', (line, reloadsFiles, action) => {
  const [from, to] = ['1', '2'].map((text) =>
    parseWorkload({ unitName: 'a.service', content: SERVICE + line, files: { 'app.conf': text } }),
  );
  expect(changeOf(from, { reloadsFiles }, to).action).toBe(action);
});

test('a unit restarts with what it is bound to, and with the mounts that it needs', () => {
  const content =
    '[Unit]\nBindsTo=a@%i.service\nPartOf=b.target\nRequires=c.service d.mount\nRequiresMountsFor=/srv/my-data\n';
  expect(restartsWith(parseWorkload({ unitName: 'x@.service', content }), 'x@1.service')).toEqual([
    ...['a@1.service', 'd.mount', 'srv.mount', 'srv-my\\x2ddata.mount'],
    'b.target',
  ]);
});

test.each([
  ['90', 90_000],
  ['1h 30min', 5_400_000],
  ['1.5 days', 129_600_000],
  ['2m500ms', 120_500],
  ['1M', 2_629_800_000],
  ['infinity', undefined],
  ['1 fortnight', undefined],
  ['', undefined],
])('the time span %j is %s ms', (text, ms) => {
  expect(parseTimespan(text)).toBe(ms);
});
