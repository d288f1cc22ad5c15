import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { exposureProblem } from '../../../src/api/access.ts';
import { journalCommand } from '../../../src/cli/journal.ts';
import { LOG_DIRECTORY } from '../../../src/crd/annotations.ts';
import { nameFromHostname, pickAddress } from '../../../src/daemon/identity.ts';

test.each([
  ['Web-01.Example.COM', 'web-01.example.com'],
  ['my_host.', 'my-host'],
  ['xn--bcher-kva', 'xn--bcher-kva'],
  ['(none)', 'none'],
])('the host %s is the Machine %s', (hostname, name) => {
  expect(nameFromHostname(hostname)).toBe(name);
});

test("the advertised address is the default route's, and never loopback or link-local", () => {
  const at = (address: string, internal = false) =>
    ({ address, internal, family: address.includes(':') ? 'IPv6' : 'IPv4' }) as const;
  const lo = [at('127.0.0.1', true)];
  const eth0 = [at('fe80::1'), at('2001:db8::1')];
  expect(pickAddress({ lo, docker0: [at('172.17.0.1')], eth0: [...eth0, at('192.0.2.1')] }, 'eth0')).toBe('192.0.2.1');
  expect(pickAddress({ lo, eth0 })).toBe('2001:db8::1');
  expect(pickAddress({ lo })).toBeUndefined();
});

describe('the journal', () => {
  const machine = (address?: string, annotations = {}) =>
    ({ metadata: { name: 'a', annotations }, status: { agent: { bootID: 'ab-cd', address } } }) as never;

  test('is read directly on this machine', () => {
    const command = journalCommand('web.service', machine('192.0.2.1'), 'abcd', { lines: 5, follow: true });
    expect(command.join(' ')).toBe(
      'journalctl --no-pager --unit=web.service --user-unit=web.service --lines=5 --follow',
    );
  });

  test("of another machine is read through ssh, whose shell gets the unit's name unchanged", () => {
    const name = '-a\\x2db@1.service';
    const command = journalCommand(name, machine('2001:db8::1'), 'other', { lines: 5, sshUser: 'core', sudo: true });
    expect(command.slice(0, -1)).toEqual(['ssh', '-n', '-l', 'core', '--', '2001:db8::1']);
    const words = execFileSync('sh', ['-c', `printf '%s\\n' ${command.at(-1)}`], { encoding: 'utf8' });
    expect(words.split('\n').slice(0, 4)).toEqual(['sudo', 'journalctl', '--no-pager', `--unit=${name}`]);
  });

  test('is a file under dev', () => {
    const command = journalCommand('web.service', machine('127.0.0.1', { [LOG_DIRECTORY]: '/d' }), '', { lines: 5 });
    expect(command).toEqual(['tail', '--lines=5', '--', '/d/web.service.log']);
  });

  test.each([
    ['web.service', '-v', 'not an address'],
    ['web.service', 'user@host', 'not an address'],
    ['web.service', undefined, 'advertises no address'],
    ["it's.service", '192.0.2.1', 'may hold only'],
    ['../web.service', '192.0.2.1', 'may hold only'],
  ])('of %s at %s is refused', (unit, address, message) => {
    expect(() => journalCommand(unit, machine(address), 'other', { lines: 5 })).toThrow(message);
  });
});

test.each([
  ['127.0.0.1', { tokens: ['t'] }, undefined],
  ['::1', { tokens: ['t'] }, undefined],
  ['0.0.0.0', { tokens: ['t'] }, 'needs TLS'],
  ['::', { tokens: ['t'] }, 'needs TLS'],
  ['192.0.2.127', { tokens: ['t'] }, 'needs TLS'],
  ['::', { tokens: ['t'], tls: { cert: 'c', key: 'k' } }, undefined],
  ['::', { tokens: [], tls: { cert: 'c', key: 'k' } }, undefined],
  ['127.0.0.1', { tokens: [] }, 'needs credentials'],
  ['::', { tokens: [], insecure: { hostNames: [] } }, undefined],
])('the API on %s with %j: %s', (address, access, problem) => {
  expect(exposureProblem(address, access)).toEqual(problem && expect.stringContaining(problem));
});
