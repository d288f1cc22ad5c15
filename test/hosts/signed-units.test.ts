import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { openBackend } from '../../src/config/open-backend.ts';
import { AssignmentKind } from '../../src/crd/assignment.ts';
import { draft } from '../../src/crd/resource.ts';
import { RevisionKind, revisionName } from '../../src/crd/revision.ts';
import { compileUnit } from '../../src/unit/compile.ts';
import { slotAssignmentName } from '../../src/unit/object-names.ts';
import { flotillaOk } from '../support/cli.ts';
import { sqliteStore, unitManifest } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { canRunHosts, leftovers, running, service, starts, untilUnit } from '../support/scenario.ts';
import { createKey } from '../support/ssh-key.ts';
import { FLOTILLA } from '../support/testhost.ts';
import { useCluster } from '../support/use-cluster.ts';

describe.runIf(canRunHosts('ssh-keygen'))('an agent with allowed signers', () => {
  const cluster = useCluster({ store: sqliteStore, machines: {} });
  let listed;
  let unlisted;
  let host;

  beforeAll(async () => {
    [listed, unlisted] = [createKey(cluster.folder, 'listed'), createKey(cluster.folder, 'unlisted')];
    const signers = join(cluster.folder, 'allowed_signers');
    writeFileSync(signers, listed.line());
    host = await cluster.addMachine('a', { flags: ['--allowed-signers', signers] });
    await cluster.untilReady('a');
  });

  async function sign(name, spec = {}, key = listed) {
    const input = unitManifest(name, { content: service(cluster), ...spec });
    return parse(await flotillaOk(['sign', '--key', key.file, '-'], { input })).spec;
  }

  async function expectNoTrace(prefix) {
    expect(starts(cluster, prefix)).toEqual([]);
    expect((await leftovers(host)).join()).not.toContain(prefix);
  }

  it('does not start without its signers file', async () => {
    const { code, stderr } = await host.attempt(
      ...FLOTILLA,
      'agent',
      '--store',
      cluster.store.url,
      '--allowed-signers',
      '/none',
    );
    expect([code === 0, stderr]).toEqual([false, expect.stringContaining('/none')]);
  });

  it('runs and scales a signed unit, and keeps it running when an altered one is applied', async () => {
    const spec = await sign('web', { unitName: 'web@.service', replicas: 1, files: { env: 'A=1\n' } });
    await cluster.apply(unitManifest('web', spec));
    await cluster.flotilla('scale', 'web', '--replicas', '2');
    await cluster.wait('web');
    const before = await running(cluster, 'web@*');
    expect(before).toHaveLength(2);

    await cluster.apply(unitManifest('web', { ...spec, replicas: 2, content: service(cluster, 'altered') }));
    await untilUnit(cluster, 'web', /^False.*signature does not match/);
    await host.stopAgent();
    await host.startAgent();
    await cluster.apply(unitManifest('later', await sign('later')));
    await cluster.wait('later');
    expect(await running(cluster, 'web@*')).toEqual(before);

    await cluster.apply(unitManifest('web', { ...spec, replicas: 2 }));
    await cluster.wait('web');
    expect(await running(cluster, 'web@*')).toEqual(before);
  });

  it('never starts an unsigned, altered, renamed or wrongly signed Unit, and says why on it', async () => {
    const altered = await sign('bad-altered');
    const cases = {
      'bad-unsigned': [{ content: service(cluster) }, /not signed/],
      'bad-altered': [{ ...altered, content: service(cluster, 'v2') }, /does not match/],
      'bad-renamed': [altered, /does not match/],
      'bad-key': [await sign('bad-key', {}, unlisted), /do not list/],
    };
    await cluster.apply(...Object.entries(cases).map(([name, [spec]]) => unitManifest(name, spec)));
    for (const [name, [, reason]] of Object.entries(cases)) await untilUnit(cluster, name, reason);
    await expectNoTrace('bad-');
  });

  it('brings the old revision back under its own signed terms, when the one that failed changed them', async () => {
    const update = { onFailure: 'revert', minReadySeconds: 1 };
    const template = (name) => ({ unitName: `${name}@.service`, instances: ['eu'] });
    const edits = {
      'back-persistent': [{ onMachineLoss: 'wait' }, { onMachineLoss: 'wait', persistent: true }],
      'back-volatile': [{ onMachineLoss: 'wait', persistent: true }, { onMachineLoss: 'wait' }],
      'back-wait': [{ onMachineLoss: 'wait' }, { onMachineLoss: 'move' }],
      'back-fence': [{ onMachineLoss: 'fence' }, { onMachineLoss: 'wait', persistent: true }],
      'back-move': [{}, { onMachineLoss: 'fence' }],
      'back-more': [template('back-more'), { ...template('back-more'), instances: ['eu', 'us'] }],
      'back-other': [template('back-other'), { ...template('back-other'), instances: ['us'] }],
    };
    const names = Object.keys(edits);
    const applyAll = async (step, content) => {
      const input = names.map((name) => unitManifest(name, { content, update, ...edits[name][step] })).join('\n---\n');
      await cluster.apply(await flotillaOk(['sign', '--key', listed.file, '-'], { input }));
    };
    const versions = (unit) => starts(cluster, unit).map(({ version }) => version);
    await applyAll(0, service(cluster));
    await cluster.wait(...names);
    const units = (await running(cluster, 'back-*')).map(({ unit }) => unit).sort();
    expect(units).toHaveLength(names.length);

    await applyAll(1, service(cluster, 'bad').replace('/bin/sleep infinity', '/bin/false'));
    await eventually(async () => {
      for (const name of names) expect(versions(name), name).toContain('bad');
      for (const unit of units) expect(versions(unit).at(-1), unit).toBe('v1');
      expect((await running(cluster, 'back-*')).map(({ unit }) => unit).sort()).toEqual(units);
    });
    const { stdout } = await host.attempt('find', '/etc/systemd/system', '-maxdepth', '1', '-name', 'back-*.service');
    expect(stdout).toBe('/etc/systemd/system/back-volatile.service\n');
  });

  it('judges Assignments that were written straight into the store', async () => {
    // The scheduler would retire them before the agent had its say.
    await cluster.servers[0].process.stop();
    const { store } = await openBackend({ store: cluster.store.url });
    onTestFinished(() => store.close());
    const signal = new AbortController().signal;
    const signed = async (unitName, spec = {}, key = listed) =>
      compileUnit({ metadata: { name: 'x' }, spec: await sign('x', { unitName, ...spec }, key) }).revision;

    const good = await signed('direct.service');
    const numbered = await signed('forged-n@.service');
    const forgeries = [
      ['forged-unsigned.service', { unitName: 'forged-unsigned.service', content: good.content }],
      ['forged-altered.service', { ...(await signed('forged-altered.service')), files: { env: 'A=1\n' } }],
      ['forged-renamed.service', { ...good, unitName: 'forged-renamed.service' }],
      ['forged-key.service', await signed('forged-key.service', {}, unlisted)],
      ['forged-borrowed.service', good],
      ['forged-i@us.service', await signed('forged-i@.service', { instances: ['eu'] })],
      ['forged-n@text.service', numbered],
      ['forged-n@1.service', numbered, { persistent: true }],
    ];
    const written = new Set();
    for (const [unitName, spec, more] of [...forgeries, ['direct.service', good]]) {
      const revision = revisionName(spec);
      if (!written.has(revision)) await store.create(draft(RevisionKind, { name: revision }, spec), signal);
      written.add(revision);
      const assignment = {
        machine: 'a',
        unit: 'x',
        unitName,
        revision,
        desiredState: 'launched',
        onMachineLoss: 'move',
      };
      await store.create(
        draft(AssignmentKind, { name: slotAssignmentName(unitName, 0) }, { ...assignment, ...more }),
        signal,
      );
    }

    await eventually(() => starts(cluster, 'direct').length === 1);
    for (const [unitName] of forgeries) {
      await eventually(async () => {
        const { status } = await store.get('Assignment', slotAssignmentName(unitName, 0), signal);
        expect(status?.outcome, unitName).toMatch(/Refused|Failed/);
      });
    }
    await expectNoTrace('forged-');
  });
});
