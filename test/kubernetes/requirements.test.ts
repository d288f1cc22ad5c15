import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { flotilla, startFlotilla } from '../support/cli.ts';
import { eventually } from '../support/eventually.ts';
import { ApiServer, MANIFESTS } from '../support/kube-apiserver.ts';
import { requires } from '../support/tools.ts';

describe.runIf(requires('etcd', 'kube-apiserver', 'kubectl', 'openssl'))('a daemon on Kubernetes', () => {
  let api: ApiServer;
  let store: string[];
  beforeAll(async () => {
    api = await ApiServer.up();
    await api.install();
    store = ['--store', 'kubernetes:', '--kubeconfig', (await api.controller()).kubeconfig];
  });
  afterAll(() => api?.stop());

  test('does not start on CRDs that have lost their selectableFields, and names the cure', async () => {
    const patch = '[{"op":"remove","path":"/spec/versions/0/selectableFields"}]';
    await api.admin.run('patch', 'crd/assignments.flotilla.dev', '--type=json', '-p', patch);
    const select = () => api.admin.attempt('get', 'assignments', '--field-selector=spec.machine=a');
    await eventually(async () => (await select()).code === 1);
    expect(await flotilla(['server', ...store])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^error: .*Kubernetes 1.31 or later.*kubectl apply -k manifests/),
    });
    await api.admin.run('apply', '-k', join(MANIFESTS, 'crds'));
    await eventually(async () => (await select()).code === 0);
  });

  test('stops leading when the format is raised, which breaks no watch', async () => {
    const server = startFlotilla(['server', '--ttl', '6s', ...store]);
    onTestFinished(async () => void (await server.stop('SIGKILL')));
    await eventually(() => expect(server.output.stderr).toContain('"leading"'));
    await api.admin.run('annotate', '--overwrite', 'crd/units.flotilla.dev', 'flotilla.dev/format=2');
    await eventually(() => expect(server.output.stderr).toMatch(/has format 2.*"no longer leading"/));
  });
});
