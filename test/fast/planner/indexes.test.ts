/** Each index against the plain search that it stands in for. */
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Ranking } from '../../../src/planner/placement/ranking.ts';
import { GlobIndex } from '../../../src/planner/state/glob-index.ts';
import { reachable, stronglyConnected } from '../../../src/planner/state/graph.ts';
import { MachineView } from '../../../src/planner/state/machine-view.ts';
import { MultiMap } from '../../../src/planner/state/multimap.ts';
import { Spread } from '../../../src/planner/state/spread.ts';
import { compileGlob, matchesAny } from '../../../src/unit/glob.ts';
import { check, textOf } from '../../support/properties.ts';

const name = textOf(['a', 'b', '@', '*'], 5);
const glob = textOf(['a', 'b', 'ab', '@', '*', '*', '?', '[a]', '[a-b]', '[^a]', '\\*', '['], 4);
const small = (max: number) => fc.integer({ min: 0, max });

it('a MultiMap is a Set for each key', () => {
  check(
    fc.property(
      fc.array(fc.tuple(fc.constantFrom('add', 'add', 'delete'), small(14)), { maxLength: 40, size: 'max' }),
      (steps) => {
        const [index, plain] = [new MultiMap(), new Set()];
        for (const [verb, value] of steps) {
          index[verb]('key', value);
          plain[verb](value);
          expect([[...index.get('key')], index.count('key'), index.has('key')]).toEqual([
            [...plain],
            plain.size,
            plain.size > 0,
          ]);
        }
      },
    ),
  );
});

it('the index of globs finds just those that match', () => {
  check(
    fc.property(fc.array(glob), fc.array(name), small(5), (globs, names, dropped) => {
      const index = new GlobIndex();
      for (const text of globs) index.add(text);
      for (const text of globs.splice(0, dropped)) index.delete(text);
      for (const each of names) {
        const found = new Set(index.matching(each).map(({ text }) => text));
        expect(found).toEqual(new Set(globs.filter((text) => compileGlob(text)(each))));
      }
    }),
    1000,
  );
});

it('a machine finds every occupant that a glob ties to a newcomer, however they came and went', () => {
  const unit = fc.record({ unitName: name, conflicts: fc.array(glob, { maxLength: 2 }) });
  check(
    fc.property(fc.array(fc.tuple(unit, fc.option(small(5), { freq: 2 })), { maxLength: 15, size: 'max' }), (steps) => {
      const globs = new GlobIndex();
      const machine = new MachineView('m', globs);
      for (const [spec, leaving] of steps) {
        for (const text of spec.conflicts) globs.add(text);
        const tied = [...machine.occupants].filter(
          ({ spec: other }) => matchesAny(spec.conflicts, other.unitName) || matchesAny(other.conflicts, spec.unitName),
        );
        expect(new Set(machine.rivals.of(spec.unitName, spec))).toEqual(new Set(tied));
        machine.add({ spec });
        for (const text of spec.conflicts) globs.delete(text);
        const old = [...machine.occupants][leaving];
        if (old) machine.remove(old);
      }
    }),
    200,
  );
});

it('components hold the nodes that lead to each other, and come after all that they lead to', () => {
  check(
    fc.property(fc.array(fc.array(small(7), { maxLength: 2 }), { minLength: 8, maxLength: 8 }), (edges) => {
      const leadsTo = (from, to) => reachable([from], (node) => edges[node]).has(to);
      const components = stronglyConnected(edges.keys(), (node) => edges[node]);
      const placeOf = (node) => components.findIndex((each) => each.includes(node));
      expect(components.flat()).toHaveLength(8);
      for (const a of edges.keys()) {
        for (const b of edges.keys()) {
          expect(placeOf(a) === placeOf(b)).toBe(leadsTo(a, b) && leadsTo(b, a));
          if (leadsTo(a, b)) expect(placeOf(b)).toBeLessThanOrEqual(placeOf(a));
        }
      }
    }),
  );
});

it('a chain may be longer than the call stack', () => {
  expect(stronglyConnected([0], (node) => (node < 99_999 ? [node + 1] : []))).toHaveLength(100_000);
});

it('the ranking gives the machine that sorting them all would', () => {
  const places = fc.array(fc.record({ zone: fc.constantFrom('x', 'y'), rack: fc.constantFrom('1', '2', '3') }), {
    minLength: 1,
  });
  const steps = fc.array(fc.tuple(small(1), fc.constantFrom('place', 'place', 'withdraw', 'restore')), {
    size: 'large',
  });
  check(
    fc.property(places, steps, fc.subarray(['zone', 'rack']), (labels, moves, keys) => {
      const machines = labels.map((metadata, index) => {
        const machine = new MachineView(`m${index + 10}`, new GlobIndex());
        machine.facts = { ...machine.facts, metadata };
        return machine;
      });
      const ranking = new Ranking(machines, keys);
      const spreads = [new Spread(keys), new Spread(keys)];
      const withdrawn = [];
      for (const [unit, move] of moves) {
        const spread = spreads[unit];
        ranking.turnTo({ spread, replicated: [spread] });
        const [best] = machines
          .filter((each) => !withdrawn.includes(each))
          .sort((a, b) => spread.compare(a, b) || spread.countOn(a) - spread.countOn(b) || a.load - b.load);
        expect(ranking.first()?.name).toBe(best?.name);
        if (move === 'restore' || !best) ranking.restore(withdrawn.splice(0));
        else if (move === 'withdraw') ranking.withdraw(withdrawn[withdrawn.push(best) - 1]);
        else {
          best.load++;
          spread.shift(undefined, best);
        }
      }
    }),
  );
});
