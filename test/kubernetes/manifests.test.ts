import { readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { UnitKind } from '../../src/crd/unit.ts';
import { compileUnit } from '../../src/unit/compile.ts';
import { UNIT_TYPES } from '../../src/unit/name.ts';
import { eventually } from '../support/eventually.ts';
import { ApiServer, type Kubectl, MANIFESTS, NAMESPACE } from '../support/kube-apiserver.ts';
import { argoHealth, kstatus, manifest, SLEEPER, unit } from '../support/kube-objects.ts';
import { attempt, run } from '../support/process.ts';
import { FLOTILLA } from '../support/testhost.ts';
import { REPO_ROOT, requires, tool } from '../support/tools.ts';

const documentsOf = (text: string) => parseAllDocuments(text).map((document) => document.toJS());

describe.runIf(requires('etcd', 'kube-apiserver', 'kubectl', 'helm', 'openssl', 'lua5.4'))(
  'the shipped manifests',
  () => {
    let api: ApiServer;
    let editor: Kubectl;

    beforeAll(async () => {
      api = await ApiServer.up();
      await api.install();
      editor = await api.holderOf('flotilla-editor');
    });
    afterAll(() => api?.stop());

    describe('CRDs', () => {
      const template = { unitName: 'web@.service' };
      const expression = (operator, values?) => ({ placement: { matchExpressions: [{ key: 'a', operator, values }] } });
      const compile = (object) => compileUnit({ ...object, spec: UnitKind.spec.parse(object.spec) });

      test.each([
        [{ content: '' }, 'spec.content'],
        [{ desiredState: 'running' }, 'supported values: "launched"'],
        [{ replicas: 2 }, 'needs a template'],
        [{ instances: ['eu'] }, 'needs a template'],
        [{ ...template, replicas: 2, instances: ['eu'] }, 'cannot be used with spec.replicas'],
        [{ ...template, instances: ['a/b'] }, 'spec.instances[0]'],
        [{ unitName: '../x.service' }, 'may hold only ASCII'],
        [{ unitName: 'web' }, 'must end in a unit type'],
        [{ unitName: 'data@.mount' }, 'no templates'],
        [{ unitName: 'flotilla-internal-x.service' }, "the agent's own"],
        [{ persistent: true }, 'never moves'],
        [{ persistent: true, onMachineLoss: 'fence', placement: { global: true } }, 'without a lease'],
        [{ placement: { global: true, machineID: 'a' } }, 'cannot be used with global'],
        [{ placement: { global: true, machineOf: ['a'] } }, 'cannot be used with global'],
        [{ placement: { conflict: ['a'] } }, 'unknown field "spec.placement.conflict"'],
        [expression('In'), 'one value or more'],
        [expression('Exists', ['a']), 'take no values'],
        [expression('Gt', ['1', '2']), 'exactly one value'],
        [{ files: { '../passwd': 'x' } }, 'each key must match'],
        [{ unitName: 'data@.volume' }, 'no templates'],
        [{ secrets: { key: { age: 'hunter2' } } }, 'spec.secrets.key.age'],
        [{ secrets: { key: { env: 'KEY' } } }, 'exactly one of age, vault and kubernetes'],
        [{ artifacts: { app: { url: 'https://example.com/app' } } }, 'spec.artifacts.app.sha256'],
        [{ endpoints: { '../list': { unit: 'web', port: 'http' } } }, 'each key must match'],
        [{ hostFiles: { 'etc/a': { content: '' } } }, 'needs absolute paths'],
        [{ hostFiles: { '/etc/a': { content: '', mode: 420 } } }, 'must be of type string'],
        [{ dropIn: '50-limits' }, 'spec.dropIn'],
        [{ dropIn: '50-limits.conf', onMachineLoss: 'wait' }, "the host's own"],
        [{ removesTaint: 'a=b:NoSchedule', placement: { global: true } }, 'spec.removesTaint'],
        [{ resources: { memory: 'lots' } }, 'spec.resources.memory'],
        [{ update: { maxUnavailable: 0 } }, 'spec.update.maxUnavailable'],
        [{ update: { maxUnavailable: '0%' } }, 'spec.update.maxUnavailable'],
      ])('kubectl refuses %j at once, as the controller would', async (spec, cause) => {
        const { code, stderr } = await editor.feed(['create'], unit('bad', spec));
        expect(code).toBe(1);
        expect(stderr).toContain(cause);
        expect(() => compile(unit('bad', spec))).toThrow();
      });

      test('kubectl refuses a misspelt field', async () => {
        const { stderr } = await editor.feed(
          ['apply'],
          unit('bad', { replica: 2 }),
          manifest('Machine', 'm', { drian: true }),
        );
        expect(stderr).toContain('unknown field "spec.replica"');
        expect(stderr).toContain('unknown field "spec.drian"');
      });

      test('kubectl accepts what the controller accepts', async () => {
        const units = [
          ...UNIT_TYPES.map((type) => ({ unitName: `My_App:1\\x2d.${type}` })),
          { unitName: 'web@a@b.service' },
          ...['web@.container', 'data.volume', 'net.network', 'all.pod'].map((unitName) => ({ unitName })),
          { ...template, replicas: 0, instances: [] },
          { ...template, instances: ['eu', 'a@b'], update: { maxUnavailable: '25%' } },
          { resources: { cpu: 2, memory: '1.5Gi' }, files: { 'app.env': '' } },
          { persistent: true, onMachineLoss: 'wait' },
          { persistent: true, placement: { machineID: 'a' } },
          { persistent: true, content: `${SLEEPER}[X-Fleet]\nGlobal=true\n` },
          { placement: { global: true, machineID: '', machineOf: [] } },
          { content: SLEEPER + '# padding\n'.repeat(52_000), persistent: true, onMachineLoss: 'wait' },
          {
            dropIn: '50-a.conf',
            persistent: true,
            onMachineLoss: 'move',
            hostFiles: { '/a b': { content: '', owner: 0, group: 'adm' } },
          },
          { placement: { tolerations: [{ key: 'a', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 1 }] } },
          expression('Lt', ['3']),
          expression('DoesNotExist', []),
        ].map((spec, index) => unit(`good-${index}`, spec));
        for (const each of units) compile(each);
        expect(await editor.feed(['apply', '--server-side', '--dry-run=server'], ...units)).toMatchObject({
          stderr: '',
        });
      });

      test('kubectl scale works on a template, and refuses any other unit', async () => {
        await editor.apply(unit('scaled', template), unit('single'));
        await editor.run('scale', 'unit/scaled', '--replicas=4');
        expect((await editor.get('unit/scaled')).spec.replicas).toBe(4);
        expect((await editor.attempt('scale', 'unit/single', '--replicas=4')).stderr).toContain('needs a template');
      });

      test('kubectl explains fields, and knows the short names and the category', async () => {
        await editor.apply(unit('listed'), manifest('Machine', 'listed', {}));
        expect(await eventually(() => editor.run('explain', 'unit.spec.onMachineLoss'))).toContain(
          'starts it elsewhere',
        );
        expect(await editor.run('get', 'flu')).toMatch(
          /^NAME +UNIT +DESIRED +UPDATED +AVAILABLE +READY +REASON +RESTARTS +AGE/,
        );
        expect((await editor.run('get', 'flotilla', '-o', 'name')).split('\n')).toEqual(
          expect.arrayContaining(['unit.flotilla.dev/listed', 'machine.flotilla.dev/listed']),
        );
      });

      test('a Unit or Source that no controller has seen is healthy to nobody', async () => {
        await editor.apply(unit('unseen'), manifest('Source', 'unseen', { repo: '/srv/git' }));
        for (const object of (await editor.get('unit/unseen', 'source/unseen')).items) {
          expect(object.status).toEqual({ observedGeneration: -1 });
          expect(kstatus(object)).toBe('InProgress');
          expect((await argoHealth(object)).status).toBe('Progressing');
        }
      });
    });

    describe('installation', () => {
      test('leaves no diff, with either kind of apply', async () => {
        expect(await api.admin.attempt('diff', '-k', MANIFESTS)).toMatchObject({ code: 0, stdout: '' });
        await api.admin.run('apply', '--server-side', '-k', MANIFESTS);
        expect(await api.admin.attempt('diff', '--server-side', '-k', MANIFESTS)).toMatchObject({
          code: 0,
          stdout: '',
        });
      });

      test('the API server keeps every field of the CRDs as written', async () => {
        for (const crd of documentsOf(await api.admin.run('kustomize', join(MANIFESTS, 'crds')))) {
          expect((await api.admin.get('crd', crd.metadata.name)).spec.versions).toEqual(crd.spec.versions);
        }
      });

      test('the GitOps example builds, and each path that Flux and Argo CD name applies', async () => {
        const example = (path: string) => documentsOf(readFileSync(join(REPO_ROOT, 'examples/gitops', path), 'utf8'));
        const paths = [
          ...example('flux/kustomizations.yaml').map(({ spec }) => spec.path),
          ...example('argocd/applications.yaml').map(({ spec }) => spec.source.path),
          'examples/gitops/units/overlays/staging',
        ];
        const built = [];
        for (const path of new Set(paths.map((each) => join(REPO_ROOT, each)))) {
          built.push(...JSON.parse(await api.admin.run('apply', '--dry-run=server', '-o=json', '-k', path)).items);
        }
        const units = built.filter(({ kind }) => kind === 'Unit');
        expect(units.map((each) => compileUnit(each).instances.size).sort()).toEqual([1, 1, 1, 3]);
        const images = built.flatMap(({ spec }) => spec?.template?.spec.containers.map(({ image }) => image) ?? []);
        expect(images).toEqual(['registry.example.com/flotilla:0.2.0', 'registry.example.com/flotilla:0.2.0']);
      });

      test.each([
        [[], []],
        [
          ['secrets', 'taints', 'reboots', 'pod-monitor'],
          ['secrets', 'taints', 'reboots', 'podMonitor'],
        ],
      ])('the chart is the kustomization, with the components %j', async (names, values) => {
        const near = (name: string) => relative(api.folder, join(MANIFESTS, name));
        const overlay = {
          namespace: 'infra',
          resources: [near('.')],
          components: ['existing-namespace', ...names].map(near),
        };
        writeFileSync(join(api.folder, 'kustomization.yaml'), JSON.stringify(overlay));
        const flags = values.map((name) => `--set=${name}.enabled=true`);
        const chart = await run([tool('helm'), 'template', join(MANIFESTS, 'chart'), '-n', 'infra', ...flags]);
        const byName = (text: string) =>
          Object.fromEntries(
            documentsOf(text).flatMap((each) => (each ? [[`${each.kind}/${each.metadata.name}`, each]] : [])),
          );
        const kustomized = byName(await api.admin.run('kustomize', api.folder));
        for (const { kind, metadata } of Object.values(kustomized)) {
          if (kind === 'CustomResourceDefinition') metadata.annotations['helm.sh/resource-policy'] = 'keep';
          // kustomize does not know that these have none, and the API server drops it.
          if (kind.startsWith('ValidatingAdmissionPolicy')) metadata.namespace = undefined;
        }
        expect(byName(chart)).toEqual(kustomized);
        expect(Object.keys(kustomized)).toContain('PodDisruptionBudget/flotilla-controller');
        expect(Object.keys(kustomized).filter((key) => key.startsWith('Namespace'))).toEqual([]);
      });

      test("a command finds the namespace of the leader's Lease", async () => {
        const metadata = { name: 'leader', namespace: 'kube-public', labels: { 'flotilla.dev/lease': 'true' } };
        await api.admin.apply({
          apiVersion: 'coordination.k8s.io/v1',
          kind: 'Lease',
          metadata,
          spec: { holderIdentity: 'elsewhere' },
        });
        const { stdout } = await attempt([
          ...FLOTILLA,
          'status',
          '--store=kubernetes:',
          `--kubeconfig=${editor.kubeconfig}`,
        ]);
        expect(stdout).toMatch(/Leader: +elsewhere/);
      });

      test('a viewer reads and cannot write', async () => {
        const viewer = await api.holderOf('flotilla-viewer');
        expect((await viewer.attempt('get', 'flotilla')).code).toBe(0);
        expect((await viewer.feed(['create'], unit('viewed'))).stderr).toContain('Forbidden');
      });
    });

    describe.each([
      ['a pod of the DaemonSet', 'node', (name: string) => api.agentOn(name)],
      [
        'a host with a certificate',
        'host',
        async (name: string) => api.user(`flotilla:agent:${name}`, 'flotilla:agents'),
      ],
    ])('the agent in %s', (_, prefix, credentialsOf) => {
      const [own, other] = [`${prefix}-own`, `${prefix}-other`];
      const machine = (name: string, spec = {}) => manifest('Machine', name, spec);
      const lease = (name: string) => ({
        apiVersion: 'coordination.k8s.io/v1',
        kind: 'Lease',
        metadata: { name, namespace: NAMESPACE },
        spec: { holderIdentity: 'someone' },
      });
      const assignment = (name: string) =>
        manifest('Assignment', name, {
          machine: name,
          unit: 'web',
          unitName: 'web.service',
          revision: 'r',
          desiredState: 'launched',
          onMachineLoss: 'move',
        });
      const report = { observedGeneration: 1, bootID: 'b', outcome: 'Ready' };
      let agent: Kubectl;

      /** Replaces an object with an edited copy, as the store does. */
      async function put(object: string, edit: object, ...flags: string[]) {
        const current = await api.admin.get(object, `--namespace=${NAMESPACE}`);
        return agent.feed(['replace', '--validate=false', ...flags], { ...current, ...edit });
      }
      const create = (object: object) => agent.feed(['create', '--validate=false'], object);
      const refused = { code: 1, stderr: expect.stringContaining('Forbidden') };
      const allowed = { code: 0, stderr: '' };

      beforeAll(async () => {
        agent = await credentialsOf(own);
        const others = [machine(other), lease(`machine-${other}`), lease('leader'), assignment(other), unit('guarded')];
        await api.admin.apply(assignment(own), ...others);
      });

      test('creates its own Machine, but with no spec and no finalizer', async () => {
        expect(await create(machine(own, { metadata: { role: 'db' } }))).toMatchObject(refused);
        expect(await create({ ...machine(own), metadata: { name: own, finalizers: ['a.b/c'] } })).toMatchObject(
          refused,
        );
        expect(await create(machine(own))).toMatchObject(allowed);
        expect(await put(`machine/${own}`, { spec: { drain: true } })).toMatchObject(refused);
      });

      test('writes its own Lease and statuses, and deletes its own Machine', async () => {
        expect(await create(lease(`machine-${own}`))).toMatchObject(allowed);
        expect(await put(`lease/machine-${own}`, { spec: {} })).toMatchObject(allowed);
        expect(await put(`machine/${own}`, { status: { rebalanced: 'x' } }, '--subresource=status')).toMatchObject(
          allowed,
        );
        expect(await put(`assignment/${own}`, { status: report }, '--subresource=status')).toMatchObject(allowed);
        expect(await agent.attempt('delete', 'machine', own)).toMatchObject(allowed);
      });

      test("cannot change another machine's objects, or the leader's Lease", async () => {
        const outcomes = await Promise.all([
          create(machine(`${prefix}-new`)),
          create(lease(`machine-${prefix}-new`)),
          put(`lease/machine-${other}`, { spec: {} }),
          put('lease/leader', { spec: {} }),
          put(`machine/${other}`, { status: { rebalanced: 'x' } }, '--subresource=status'),
          put(`assignment/${other}`, { status: report }, '--subresource=status'),
          put(`assignment/${other}`, { spec: assignment(own).spec, status: report }, '--subresource=status'),
          agent.attempt('delete', 'machine', other),
          agent.attempt('delete', 'assignment', other),
        ]);
        expect(outcomes).toMatchObject(outcomes.map(() => refused));
      });

      test('cannot read or change a Unit, or give itself work', async () => {
        const outcomes = await Promise.all([
          agent.attempt('get', 'unit/guarded'),
          create(unit('mine')),
          put('unit/guarded', { spec: { content: '[Unit]\n' } }),
          put('unit/guarded', { status: { ready: 1 } }, '--subresource=status'),
          agent.attempt('delete', 'unit/guarded'),
          create(manifest('Revision', 'mine', { unitName: 'a.service', content: SLEEPER })),
          create({ ...assignment(own), metadata: { name: 'mine' } }),
          put(`assignment/${own}`, { spec: { ...assignment(own).spec, revision: 'other' } }),
        ]);
        expect(outcomes).toMatchObject(outcomes.map(() => refused));
      });
    });

    test("the agents' account writes nothing with a token that names no node", async () => {
      const unbound = api.kubeconfig('unbound', { token: await api.token('flotilla-agent') });
      const { stderr } = await unbound.feed(['create'], manifest('Machine', 'unbound', {}));
      expect(stderr).toContain('needs a token that is bound to a pod');
    });

    test('the policy still confines agents when an overlay renames everything', async () => {
      const overlay = { namespace: 'elsewhere', namePrefix: 'my-', resources: [relative(api.folder, MANIFESTS)] };
      writeFileSync(join(api.folder, 'kustomization.yaml'), JSON.stringify(overlay));
      await api.admin.run('delete', '-f', join(MANIFESTS, 'rbac/agent-policy.yaml'));
      await api.admin.run('apply', '-k', api.folder);
      const token = await api.admin.run('create', 'token', 'my-flotilla-agent', '--namespace=elsewhere');
      const renamed = api.kubeconfig('renamed', { token });
      await eventually(async () => {
        const { stderr } = await renamed.feed(['create', '--dry-run=server'], manifest('Machine', 'renamed', {}));
        expect(stderr).toContain("ValidatingAdmissionPolicy 'my-flotilla-agent'");
      });
    });
  },
);
