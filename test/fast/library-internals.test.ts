/** Where we use what a library does not promise. Each is pinned, and these tests say whether a new version still fits. */
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { expect, test } from 'vitest';
import { Member } from '../../src/store/etcd/member.ts';
import '../../src/systemd/select-properties.ts';
import { freePort } from '../support/ports.ts';

const require = createRequire(import.meta.url);
const { dependencies } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));

test.each(['yaml', 'dbus-next', 'etcd3', 'canonicalize'])('%s is pinned to one version', (name) => {
  expect(dependencies[name]).toMatch(/^\d+\.\d+\.\d+$/);
});

test("dbus-next's reader steps over the properties that are not asked for, whatever their type", () => {
  const marshall = require('dbus-next/lib/marshall.js');
  const DBusBuffer = require('dbus-next/lib/dbus-buffer.js');
  const others = { b: true, u: 7, y: 1, t: 9n, d: 0.5, s: 'text', as: ['a'], 'a(ss)': [['a', 'b']], '(us)': [1, 'a'] };
  const properties = Object.entries(others).flatMap((variant) => [
    ['Other', variant],
    ['ActiveState', ['s', `after ${variant[0]}`]],
  ]);
  const reader = new DBusBuffer(marshall('a{sv}s', [properties, 'end']), 0, 'l'.charCodeAt(0), [], {
    properties: new Set(['ActiveState']),
  });
  const [read, last] = reader.read('a{sv}s');
  expect(read.map(([, [, [value]]]) => value)).toEqual(Object.keys(others).map((type) => `after ${type}`));
  expect(last).toBe('end');
});

test("etcd3's protocol clients dial through our channel, and pass on gRPC's errors", async () => {
  const member = new Member(`127.0.0.1:${await freePort()}`, {});
  await expect(member.txn({}, Date.now() + 30_000).finally(() => member.close())).rejects.toMatchObject({ code: 14 });
});
