import { describe, expect, test } from 'vitest';
import { healthConditions, withCondition } from '../../src/crd/conditions.ts';
import { sameJson } from '../../src/crd/json.ts';
import { effectiveMetadata } from '../../src/crd/machine.ts';
import { formatCpu, formatMemory, toAmounts } from '../../src/crd/quantity.ts';
import { decode } from '../../src/crd/resource.ts';
import { UnitKind } from '../../src/crd/unit.ts';

describe('decoding a stored object', () => {
  const stored = (spec, status?) => decode(UnitKind, { metadata: { name: 'a' }, spec, status });

  test('keeps the fields of a newer version and fills in no default', () => {
    expect(stored({ content: 'a', newer: 1 })).toEqual({
      valid: true,
      object: { metadata: { name: 'a' }, spec: { content: 'a', newer: 1 } },
    });
  });

  test.each([
    [{ content: 'a', placement: { newerRule: 1 } }, 'spec.placement'],
    [{ content: 'a', replicas: '3' }, 'spec.replicas'],
    [{ content: 'a', files: { '../a': '' } }, 'spec.files'],
    ['text', 'spec'],
  ])('finds %j invalid', (spec, field) => {
    expect(stored(spec)).toMatchObject({ valid: false, problem: expect.stringContaining(field) });
  });

  test('takes an unreadable status for none', () => {
    expect(stored({ content: 'a' }, { ready: 'yes' })).toMatchObject({ valid: true, object: { status: undefined } });
  });
});

describe('conditions', () => {
  const [first, later] = [new Date('2030-01-01T00:00:00.5Z'), new Date('2030-01-02T00:00:00Z')];
  const health = (state) => ({ state, reason: 'Why', message: 'why' });

  test('follow kstatus, and their time moves only when their status flips', () => {
    const working = healthConditions(health('working'), undefined, 1, first);
    const stalled = healthConditions(health('stalled'), working, 2, later);
    const brief = (all) => all.map((each) => `${each.type}=${each.status} ${each.lastTransitionTime}`);
    expect(brief(working)).toEqual(['Ready=False 2030-01-01T00:00:00Z', 'Reconciling=True 2030-01-01T00:00:00Z']);
    expect(brief(stalled)).toEqual(['Ready=False 2030-01-01T00:00:00Z', 'Stalled=True 2030-01-02T00:00:00Z']);
    expect(brief(healthConditions(health('ready'), stalled, 2, later))).toEqual(['Ready=True 2030-01-02T00:00:00Z']);
  });

  test("setting one keeps another writer's", () => {
    const ready = healthConditions(health('ready'), undefined, 1, first);
    const drained = { type: 'Drained', status: 'True', reason: 'Empty', message: '' } as const;
    expect(withCondition(withCondition(ready, drained, 1, first), drained, 2, later)).toMatchObject([
      ready[0],
      { ...drained, observedGeneration: 2 },
    ]);
  });
});

test.each([
  [{ cpu: 2, memory: 1000 }, 2000, 1000],
  [{ cpu: '0.5', memory: '1.5Gi' }, 500, 1_610_612_736],
  [{ cpu: '250m', memory: '500M' }, 250, 500_000_000],
  [{}, 0, 0],
])('the quantities %j are %i millicores and %i bytes', (quantities, cpuMillis, memoryBytes) => {
  expect(toAmounts(quantities)).toEqual({ cpuMillis, memoryBytes });
});

test('amounts print in the units that people write', () => {
  expect([formatCpu(2000), formatCpu(250), formatMemory(1_610_612_736)]).toEqual(['2', '250m', '1.5Gi']);
});

test("a user's metadata beats the agent's, which beats the node's, and an empty value hides a key", () => {
  const status = { node: { labels: { a: 'node', b: 'node', d: '' } }, agent: { metadata: { b: 'agent', c: 'agent' } } };
  expect(effectiveMetadata({ spec: { metadata: { a: '', c: 'user' } }, status })).toEqual({
    b: 'agent',
    c: 'user',
    d: '',
  });
});

test('JSON is the same whatever its key order and undefined fields, but not its list order', () => {
  expect(sameJson({ a: 1, b: [1, 2], c: undefined }, { b: [1, 2], a: 1 })).toBe(true);
  expect([sameJson([1, 2], [2, 1]), sameJson({}, { a: null }), sameJson({}, [])]).toEqual([false, false, false]);
});
