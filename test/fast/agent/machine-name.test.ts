import { expect, test } from 'vitest';
import { chooseName, evidentName } from '../../../src/controllers/agent/lease/machine-name.ts';

function nameOf(explicit: boolean, traces, machines?: Record<string, string>) {
  const wish = { name: 'new', explicit };
  const all = { joined: true, noted: undefined, recorded: [], ...traces };
  return evidentName(wish, all) ?? chooseName(wish, all, 'mine', machines && new Map(Object.entries(machines)));
}

const running = { recorded: ['old'] };

test.each([
  [
    'a host that never joined takes its host name, even with the ID of a Machine',
    { joined: false },
    { old: 'mine' },
    'new',
  ],
  ['records name it while the store is away', running, undefined, 'old'],
  ['records outweigh a note that an older agent has left behind', { ...running, noted: 'older' }, {}, 'old'],
  ["a clone's records are another's", running, { old: 'theirs' }, 'new'],
  ['of two Machines with its ID neither is guessed', {}, { a: 'mine', b: 'mine' }, 'new'],
])('without --name, %s', (_, traces, machines, name) => {
  expect(nameOf(false, traces, machines)).toBe(name);
});

test('another --name is taken only if nothing runs, or the old Machine is deleted or is not this one', () => {
  expect(nameOf(true, { noted: 'old' }, { old: 'mine' })).toBe('new');
  expect(nameOf(true, running, {})).toBe('new');
  expect(nameOf(true, running, { old: 'theirs' })).toBe('new');
  expect(() => nameOf(true, running, { old: 'mine' })).toThrow('would stop them all');
  expect(() => nameOf(true, running)).toThrow('would stop them all');
});
