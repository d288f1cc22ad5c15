import { expect, test } from 'vitest';
import type { Backend } from '../../src/store/backend.ts';
import { eventually } from './eventually.ts';
import type { FakePod } from './fake-kubernetes.ts';
import { never } from './store-contract.ts';

export interface NodeFixture {
  open(): Backend;
  putNode(name: string, facts: object): unknown;
  putPod(name: string, pod: FakePod): unknown;
  putConfigMap(name: string, data?: Record<string, string>): unknown;
}

/** What the leader relies on of nodes, pods and ConfigMaps. The real adapter and the stand-in both pass it. */
export function nodeContract({ open, putNode, putPod, putConfigMap }: NodeFixture) {
  test('takes off only the taints that it is given', async () => {
    const { nodeControl } = open();
    const taints = [
      { key: 'example.com/a', effect: 'NoSchedule' },
      { key: 'example.com/a', effect: 'NoExecute' },
      { key: 'b', value: '1', effect: 'NoSchedule' },
    ];
    await putNode('tainted', { taints, ready: true, bootID: 'boot' });
    await nodeControl.removeTaints('tainted', ['example.com/a'], never);
    const node = await nodeControl.get('tainted', never);
    expect(node).toMatchObject({ ready: true, bootID: 'boot' });
    expect(node.taints.filter(({ key }) => !key.startsWith('node.kubernetes.io/'))).toEqual([taints[2]]);
    await nodeControl.removeTaints('absent', ['b'], never);
    expect(await nodeControl.get('absent', never)).toBeUndefined();
  });

  test.each([false, true])('leaves a cordon as it found it: %s', async (unschedulable) => {
    const { nodeControl } = open();
    const name = `cordoned-${unschedulable}`;
    await putNode(name, { unschedulable });
    await nodeControl.cordon(name, true, never);
    expect(await nodeControl.get(name, never)).toMatchObject({ unschedulable: true, rebootCordon: !unschedulable });
    await nodeControl.cordon(name, false, never);
    expect(await nodeControl.get(name, never)).toMatchObject({ unschedulable, rebootCordon: false });
  });

  test("evicts a node's pods but the agent's, and keeps to a disruption budget", async () => {
    const { nodeControl } = open();
    await putPod('agent', { node: 'full', agent: true, ready: true });
    await putPod('plain', { node: 'full' });
    await putPod('guarded', { node: 'guarded', guarded: true, ready: true });
    expect(await nodeControl.evictPods('full', new Date(), never)).toMatch(/^1 .*left/);
    await eventually(async () => expect(await nodeControl.evictPods('full', new Date(), never)).toBeUndefined());
    expect([await nodeControl.agentPods('full', never), await nodeControl.agentPods('guarded', never)]).toEqual([
      [true],
      [],
    ]);
    for (const _ of [1, 2])
      expect(await nodeControl.evictPods('guarded', new Date(), never)).toMatch(/guarded: .*disruption budget/);
  });

  test('leaves a pod that has come despite the cordon, since its successor would too', async () => {
    await putPod('returned', { node: 'cordoned', tolerant: true });
    await putPod('late', { node: 'cordoned' });
    expect(await open().nodeControl.evictPods('cordoned', new Date(0), never)).toMatch(/^1 .*left/);
  });

  test('follows the ConfigMaps', async () => {
    const stop = new AbortController();
    await putConfigMap('followed', { 'a.conf': '1' });
    const updates = open().configMaps.follow(stop.signal)[Symbol.asyncIterator]();
    const next = async () => (await updates.next()).value.get('followed')?.data;
    expect(await next()).toEqual({ 'a.conf': '1' });
    await putConfigMap('followed', { 'a.conf': '2' });
    expect(await next()).toEqual({ 'a.conf': '2' });
    await putConfigMap('followed');
    expect(await next()).toBeUndefined();
    await updates.return();
  });
}
