import { describe, expect, test } from 'vitest';
import { parseFiles } from '../../../src/input/read.ts';
import { payloadOf } from '../../../src/signing/payload.ts';
import { checkOf } from '../../../src/unit/probes.ts';
import { unitDraft } from '../../support/objects.ts';
import { PlannedCluster } from '../../support/planned-cluster.ts';

const read = (fields: string, unitName = 'web.service', content = '[Service]\nExecStart=/bin/web\n') => {
  const head = `apiVersion: flotilla.dev/v1\nkind: Unit\nmetadata: {name: web}\nspec:\n  unitName: ${unitName}`;
  return parseFiles([{ path: 'web.yaml', text: `${head}\n  content: ${JSON.stringify(content)}\n  ${fields}\n` }]);
};

describe('a probe', () => {
  test.each([
    ['readinessProbe: {periodSeconds: 5}', 'exactly one of httpGet, tcpSocket and exec'],
    ['readinessProbe: {}', 'exactly one of'],
    ['livenessProbe: {tcpSocket: {port: 1}, exec: {command: [a]}}', 'exactly one of'],
    ['livenessProbe: {tcpSocket: {port: 1}, successThreshold: 2}', 'successThreshold: must be 1'],
    ['readinessProbe: {tcpSocket: {port: 65536}}', 'port'],
    ['readinessProbe: {tcpSocket: {port: htp}}\n  ports: [{name: http, port: 80}]', 'did you mean "http"'],
    ['readinessProbe: {httpGet: {port: 80, host: example.com}}', 'host: is not a known field'],
    ['readinessProbe: {httpGet: {port: 80, path: "http://example.com/"}}', 'reaches only its own host'],
    ['readinessProbe: {httpGet: {port: 80, httpHeaders: [{name: A, value: "b\\r\\nC: d"}]}}', 'printable ASCII'],
    ['readinessProbe: {exec: {command: /opt/check --quick}}', 'no shell splits'],
    ['readinessProbe: {exec: {command: [./check]}}', 'neither an absolute path'],
    ['ports: [{name: a, port: 80}, {name: b, port: 80}]', 'has the port 80 twice'],
    ['ports: [{name: "a b", port: 80}]', 'lower-case letters'],
  ])('is refused: %s', (fields, cause) => {
    expect(() => read(fields)).toThrow(cause);
  });

  test('must make sense for every instance, and for the type of unit', () => {
    const probe = 'readinessProbe: {tcpSocket: {port: 808%i}}';
    expect(read(`replicas: 9\n  ${probe}`, 'web@.service')).toHaveLength(1);
    expect(() => read(`replicas: 10\n  ${probe}`, 'web@.service')).toThrow('"80810" is neither a port');
    expect(() => read(probe, 'web.timer', '[Timer]\nOnActiveSec=1\n')).toThrow('needs a service');
    expect(() => read(probe, 'web.service', '[Service]\nType=oneshot\nExecStart=/bin/a\n')).toThrow('needs a service');
  });

  test.each([
    ['healthz', '/healthz'],
    ['//example.com/a b?q=ä', '//example.com/a%20b?q=%C3%A4'],
    ['/%i/%2F/%%i', '/eu%5Cx2dwest/%2F/%i'],
  ])('asks for the path %s as %s', (path, sent) => {
    const check = checkOf('readinessProbe', { httpGet: { port: '80', path } }, [], 'web@eu\\x2dwest.service');
    expect(check).toMatchObject({ port: 80, path: sent });
  });

  test('is signed', () => {
    const { spec } = unitDraft('web.service');
    const fields = [{}, { livenessProbe: { exec: { command: ['a'] } } }, { ports: [{ name: 'a', port: 1 }] }];
    expect(new Set(fields.map((each) => payloadOf({ ...spec, ...each }))).size).toBe(3);
  });
});

describe('a port', () => {
  const upgraded = { agent: { features: ['ports'] } };
  const on = (port: number) => ({ ports: [{ name: 'http', port }] });

  test('that an edit adds moves the replicas apart, and no other Unit', () => {
    const cluster = PlannedCluster.of({ a: upgraded });
    cluster.apply(unitDraft('web@.service', { replicas: 2 }), unitDraft('zone.service', on(53)));
    cluster.machine('b', upgraded);
    cluster.apply(unitDraft('web@.service', { replicas: 2, ...on(80) }));
    expect(cluster.where).toEqual({ 'web@1.service': 'a', 'web@2.service': 'b', 'zone.service': 'a' });
    cluster.apply(unitDraft('web@.service', { replicas: 2, ...on(53) }));
    expect(cluster.where['zone.service']).toBe('a');
    expect(cluster.report('web@.service').health.message).toContain('port 53 taken');
  });

  test('comes free when the revision that had it is no longer needed', () => {
    const cluster = PlannedCluster.of({ a: upgraded });
    cluster.apply(unitDraft('old.service', on(80)));
    cluster.apply(unitDraft('new.service', on(80)));
    expect(cluster.where).toEqual({ 'old.service': 'a' });
    const actions = cluster.apply(unitDraft('old.service', on(81)));
    expect(actions.map(({ spec }) => `${spec.unitName} ${spec.ports}`)).toEqual([
      'old.service 81,80',
      'old.service 81',
      'new.service 80',
    ]);
  });

  test('cannot be claimed twice in a group', () => {
    const cluster = PlannedCluster.of({ a: upgraded });
    const follower = unitDraft('side.service', { ...on(80), placement: { machineOf: ['web.service'] } });
    cluster.apply(unitDraft('web.service', on(80)), follower);
    expect(cluster.report('side.service').health.message).toContain('both claim port 80');
  });
});
