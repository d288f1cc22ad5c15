import { describe, expect, test } from 'vitest';
import type { RevisionSpec } from '../../../src/crd/revision.ts';
import { FENCED, SERVICE, version } from '../../support/agent-desk.ts';
import { agentWorld } from '../../support/agent-world.ts';

const WEB = 'web.service';

describe('the last word', () => {
  test.each([
    ['its own rule', {}, { conflicts: ['d*.service'] }],
    ["the other's rule", { conflicts: ['w*'] }, {}],
  ])('refuses a conflict by %s, and waits instead once the other is leaving', async (_, first, second) => {
    const { launch, assign, desk, clock, host } = await agentWorld({ stopMs: 10_000 });
    await launch('db.service', first);
    expect(await assign(WEB, second)).toMatchObject({ outcome: 'Refused', reason: 'Conflict' });
    await assign('db.service', { desiredState: 'inactive' });
    expect([desk.status(WEB)?.outcome, host.running()]).toEqual(['Pending', ['db.service']]);
    await clock.advance(10_000);
    expect(host.running()).toEqual([WEB]);
  });

  test('admits only one of two conflicting units that arrive together', async () => {
    const { desk, killAgent, startAgent, host } = await agentWorld();
    await killAgent();
    for (const i of [1, 2]) await desk.assign(`web@${i}.service`, { conflicts: ['web@*.service'] });
    await startAgent();
    expect([host.running(), desk.status('web@2.service')?.reason]).toEqual([['web@1.service'], 'Conflict']);
  });

  test('runs an instance under only one of two names that its Unit has had', async () => {
    const { assign, desk, settle, host } = await agentWorld();
    await assign('new@1.service', { unit: 'web' });
    expect(await assign('old@1.service', { unit: 'web' })).toMatchObject({ reason: 'WaitingForStop' });
    expect(await assign('old@2.service', { unit: 'web' })).toMatchObject({ outcome: 'Ready' });
    await desk.retire('new@1.service');
    await settle();
    await settle();
    expect(host.running().sort()).toEqual(['old@1.service', 'old@2.service']);
  });

  test("never touches a unit of the host's own, and takes the name once it is free", async () => {
    const { assign, host, clock } = await agentWorld();
    await host.files.write(`/lib/systemd/system/${WEB}`, version(0));
    expect(await assign(WEB)).toMatchObject({ outcome: 'Refused', reason: 'NameTaken' });
    await host.files.remove(`/lib/systemd/system/${WEB}`);
    await clock.advance(6000);
    expect(host.systemd.processes.get(WEB)?.content).toBe(SERVICE);
  });

  test('refuses a second copy, unless it is a handover of a unit that may overlap', async () => {
    const { assign, desk, launch, settle } = await agentWorld();
    await desk.assign(WEB, { machine: 'b' });
    expect(await assign(WEB, { slot: 1 })).toMatchObject({ outcome: 'Refused', reason: 'Duplicate' });
    await desk.retire(WEB);
    await settle();
    expect(desk.status(WEB, 1)?.outcome).toBe('Ready');

    const moving = await desk.assign('db.service', { machine: 'b' });
    await launch('db.service', { slot: 1, succeeds: moving.metadata.uid });
    const fenced = await desk.assign('one.service', { machine: 'b', desiredState: 'inactive' });
    expect(await assign('one.service', { slot: 1, succeeds: fenced.metadata.uid, ...FENCED })).toMatchObject({
      reason: 'Duplicate',
    });
  });

  test.each(['../../etc/passwd.service', 'flotilla-internal-fence.service', 'web@.socket'])(
    'writes nothing for the name %s',
    async (unitName) => {
      const { desk, settle, leftovers, store } = await agentWorld();
      await desk.assign(unitName);
      await settle();
      expect([store.all('Assignment')[0].status, leftovers()]).toMatchObject([
        { outcome: 'Failed', reason: 'InvalidAssignment' },
        [],
      ]);
    },
  );

  test('runs no revision that is missing, of another unit, or not what its name says', async () => {
    const { desk, assign, leftovers } = await agentWorld();
    const other = await desk.publish({ unitName: 'other.service', content: SERVICE });
    const misnamed = await desk.publish({ unitName: WEB, content: SERVICE }, 'abc');
    expect(await assign(WEB, { revision: 'def' })).toMatchObject({ outcome: 'Pending', reason: 'WaitingForRevision' });
    expect(await assign(WEB, { revision: other })).toMatchObject({ reason: 'InvalidAssignment' });
    expect(await assign(WEB, { revision: misnamed })).toMatchObject({ reason: 'InvalidRevision' });
    expect(leftovers()).toEqual([]);
  });
});

describe('signatures', () => {
  const verify = async ({ signed }: RevisionSpec) => (signed?.signature === 'good' ? undefined : 'it is not signed');
  const good = { content: SERVICE, signed: { signature: 'good' } };

  test('a bad revision leaves the running one alone, also after an agent restart', async () => {
    const { launch, assign, desk, host, killAgent, startAgent, events } = await agentWorld({}, { verify });
    await launch(WEB, good);
    const { revision } = desk.assignment(WEB).spec;
    await assign(WEB, { content: version(2), restart: 'now' });
    await killAgent();
    await startAgent();
    expect(desk.status(WEB)).toMatchObject({
      outcome: 'Failed',
      reason: 'BadSignature',
      revision,
      activeState: 'active',
    });
    expect([events, host.files.peek(`/run/systemd/system/${WEB}`)]).toEqual([[`start ${WEB}`], SERVICE]);
  });

  test.each([
    ['an instance that is not listed', 'web@us.service', { instances: ['eu'] }, {}],
    ['a named instance of a numbered template', 'web@eu.service', {}, {}],
    ['persistence', WEB, {}, { persistent: true }],
    ['a missing fence', WEB, { onMachineLoss: 'fence' }, { onMachineLoss: 'fence' }],
    ['a weaker loss policy', WEB, { onMachineLoss: 'wait' }, {}],
  ] as const)('the signature does not cover %s', async (_, unit, signed, spec) => {
    const { assign, leftovers } = await agentWorld({}, { verify });
    const status = await assign(unit, { ...good, signed: { ...good.signed, ...signed }, ...spec });
    expect([status, leftovers()]).toMatchObject([{ outcome: 'Failed', reason: 'BadSignature' }, []]);
  });

  test('a unit can be stopped while its new revision is rejected', async () => {
    const { launch, assign, host } = await agentWorld({}, { verify });
    await launch(WEB, good);
    await assign(WEB, { content: version(2), desiredState: 'loaded' });
    expect([host.running(), host.files.peek(`/run/systemd/system/${WEB}`)]).toEqual([[], SERVICE]);
  });

  test('a rejected revision runs once its signer is allowed', async () => {
    let problem: string | undefined = 'unknown key';
    const { assign, clock, host } = await agentWorld({}, { verify: async () => problem });
    await assign(WEB, good);
    problem = undefined;
    await clock.advance(30_000);
    expect(host.running()).toEqual([WEB]);
  });
});
