import { describe, expect, test } from 'vitest';
import { undo } from '../../../src/apply/undo.ts';
import { slicesOf } from '../../../src/controllers/discovery/slices.ts';
import { FEATURES } from '../../../src/crd/features.ts';
import { parseFiles } from '../../../src/input/read.ts';
import { offlineCluster, preview } from '../../../src/planner/preview/preview.ts';
import { payloadOf, revisionPayload } from '../../../src/signing/payload.ts';
import { compileUnit } from '../../../src/unit/compile.ts';
import { formatEndpoints } from '../../../src/unit/endpoints.ts';
import { generatorInput } from '../../../src/unit/quadlet.ts';
import { VERSION } from '../../../src/version.ts';
import { artifactOf } from '../../support/fake-supplies.ts';
import { fromVault } from '../../support/fake-vault.ts';
import { machineDraft, SERVICE, unitDraft } from '../../support/objects.ts';
import { PlannedCluster } from '../../support/planned-cluster.ts';

const HASH = 'a'.repeat(64);
const CONTAINER = '[Container]\nImage=a\n';

const read = (fields: string, unitName = 'web.service', content = SERVICE) => {
  const head = `apiVersion: flotilla.dev/v1\nkind: Unit\nmetadata: {name: web}\nspec:\n  unitName: ${unitName}`;
  return parseFiles([{ path: 'web.yaml', text: `${head}\n  content: ${JSON.stringify(content)}\n  ${fields}\n` }])[0];
};
const problemOf = (...args: Parameters<typeof read>) => {
  try {
    return read(...args) && 'none';
  } catch (error) {
    return error.message;
  }
};

describe('a manifest', () => {
  test.each([
    ['artifacts: {app: {url: "https://a/b"}}', 'sha256: is required'],
    [`artifacts: {app: {url: "https://a/b", sha256: "sha256:${HASH}"}}`, 'the 64 hexadecimal digits'],
    [`artifacts: {app: {url: "file:///etc/shadow", sha256: ${HASH}}}`, 'must start with http'],
    [`artifacts: {app: {url: "https://", sha256: ${HASH}}}`, 'not a valid URL'],
    [`artifacts: {app: {url: "https://me:hunter2@a/b", sha256: ${HASH}}}`, 'holds a password'],
    [`artifacts: {../app: {url: "https://a/b", sha256: ${HASH}}}`, 'plain file name'],
    [`artifacts: {app: {url: "https://a/b", sha256: ${HASH}, headers: [{name: A}]}}`, 'needs a value or a secret'],
    [
      `artifacts: {app: {url: "https://a/b", sha256: ${HASH}, headers: [{name: A, secret: x}]}}`,
      'not a name in spec.secrets',
    ],
    ['secrets: {key: hunter2}', 'must be a map'],
    ['secrets: {key: {age: hunter2}}', 'what `age --armor` prints'],
    ['secrets: {key: {value: hunter2}}', 'value: is not a known field'],
    ['secrets: {key: {env: KEY}}', 'exactly one of age, vault and kubernetes'],
    ['secrets: {key: {vault: {path: app, key: a}}}', 'not a mount and a path'],
    ['secrets: {key: {vault: {path: secret/../sys/x, key: a}}}', 'not a mount and a path'],
    ['secrets: {key: {kubernetes: {name: other/tls, key: a}}}', 'without a namespace'],
    ['secrets: {key: {kubernetes: {name: a, key: a}, env: "A B"}}', "a variable's name"],
    [
      'secrets: {key: {kubernetes: {name: a, key: a}, env: PORT_A}}\n  ports: [{name: a}]',
      'set by another secret or a port',
    ],
    ['endpoints: {list: {unit: a, port: 80}}', 'start with a letter'],
    ['endpoints: {list: {unit: a, port: http, line: "{adress}:{port}"}}', 'did you mean "address"'],
    ['endpoints: {list: {unit: a, port: http, line: "server;"}}', 'has neither'],
    ['ports: [{name: a}, {name: a}]', 'has the name a twice'],
    ['resources: {disk: lots}', 'must be bytes'],
  ])('is refused, without quoting a secret: %s', (fields, cause) => {
    expect(problemOf(fields)).toContain(cause);
    expect(problemOf(fields)).not.toContain('hunter2');
  });

  test.each(['ports: [{name: a}]', 'secrets: {key: {kubernetes: {name: a, key: a}}}'])(
    'of a timer cannot have %s',
    (fields) => {
      expect(problemOf(fields, 'web.timer', '[Timer]\nOnActiveSec=1\n')).toMatch(/needs a service|only a service/);
    },
  );

  test('keeps a hash of digits as it is written', () => {
    const sha256 = '0123'.repeat(16);
    expect(read(`artifacts: {app: {url: "https://a/b", sha256: ${sha256}}}`).draft.spec.artifacts.app.sha256).toBe(
      sha256,
    );
  });

  test('is warned of a path that names an artifact which it lacks', () => {
    const content = '[Service]\nExecStart=%S/flotilla/artifacts/%n/ap/run %S/flotilla/artifacts/%n/app\n';
    const { warnings } = compileUnit(unitDraft('web.service', { content, artifacts: { app: artifactOf('a') } }));
    expect(warnings).toEqual(['line 2: spec.artifacts has no "ap"; did you mean "app"?']);
  });
});

test('the signature and the revision cover each artifact, secret, list of endpoints and type of Quadlet file', () => {
  const specs = [
    {},
    ...['a', 'b'].flatMap((word) => [
      { artifacts: { app: artifactOf(word) } },
      { secrets: fromVault(`secret/${word}`) },
      { secrets: { key: { ...fromVault().key, env: word } } },
      { endpoints: { list: { unit: 'web', port: 'http', line: `${word} {port}` } } },
    ]),
    ...['a-pod.container', 'a.pod'].map((unitName) => ({ unitName })),
  ].map((spec) => unitDraft('a-pod.service', spec));
  const payloads = specs.map(({ spec }) => payloadOf(spec));
  expect(specs.map((each) => revisionPayload(compileUnit(each).revision))).toEqual(payloads);
  expect([new Set(payloads).size, new Set(specs.map((each) => compileUnit(each).revisionName)).size]).toEqual([11, 11]);
});

describe('a Quadlet file', () => {
  test.each([
    ['web.container', 'web', 'web.service'],
    ['data.volume', 'data-volume', 'data-volume.service'],
    ['lan.network', 'lan-network', 'lan-network.service'],
    ['all.pod', 'all-pod', 'all-pod.service'],
  ])('%s is the Unit %s, and runs as %s', (path, name, unitName) => {
    const text =
      path === 'web.container' ? CONTAINER : `[${path.split('.')[1].replace(/./, (first) => first.toUpperCase())}]\n`;
    const [{ draft, compiled }] = parseFiles([{ path, text }]);
    expect([draft.metadata.name, draft.spec.unitName, compiled.unitName, compiled.warnings]).toEqual([
      name,
      path,
      unitName,
      [],
    ]);
  });

  test('is not made of a Unit that is only called so', () => {
    const { unitName, features } = compileUnit({ metadata: { name: 'web.container' }, spec: { content: SERVICE } });
    expect([unitName, features]).toEqual(['web.container.service', []]);
  });

  test.each(['EnvironmentFile=app.env', 'Volume=./app.env:/a:ro', 'Mount=type=bind,src=./app.env,dst=/a'])(
    'may have %s only together with that file',
    (line) => {
      const compile = (files) => () =>
        compileUnit(unitDraft('web.container', { content: `${CONTAINER}${line}\n`, files }));
      expect(compile({})).toThrow(/app.env" is not delivered/);
      expect(compile({ 'app.env': 'A=1' })).not.toThrow();
    },
  );

  test('follows the files that it names, and no path or named volume', () => {
    const content = `${CONTAINER}Volume=data.volume:/a\nVolume=/srv/x.volume:/b\nVolume=plain:/c\nMount=type=volume,source=more.volume,target=/d\nNetwork=lan.network:ip=10.0.0.2\nPod=all.pod\n`;
    expect(compileUnit(unitDraft('web.container', { content })).rules.machineOf).toEqual([
      'data-volume.service',
      'more-volume.service',
      'lan-network.service',
      'all-pod.service',
    ]);
  });

  test.each([
    ['web.container', `${CONTAINER}CgroupsMode=enabled\n`, 'line 3: CgroupsMode=enabled'],
    ['web.container', `${CONTAINER}PodmanArgs=--cgroups=no-conmon\n`, 'line 3: PodmanArgs='],
    ['web.container', `${CONTAINER}PodmanArgs=--cgroup-parent machine.slice\n`, 'line 3: PodmanArgs='],
    ['web.container', `${CONTAINER}GlobalArgs=--remote\n`, 'line 3: GlobalArgs='],
    ['web.container', `${CONTAINER}Pod=all.pod\n`, 'line 3: Pod=all.pod'],
    ['web.container', `${CONTAINER}[Service]\nKillMode=process\n`, 'line 4: KillMode=process'],
    ['all.pod', '[Pod]\n', "a pod's containers"],
  ])('%s cannot be fenced with %j', (unitName, content, cause) => {
    expect(problemOf('onMachineLoss: fence', unitName, content)).toMatch(
      new RegExp(`${cause}.*defeats onMachineLoss: fence`),
    );
    expect(problemOf('onMachineLoss: move', unitName, content)).toBe('none');
  });

  test.each([
    ['web.container', `${CONTAINER}ServiceName=other\n`, 'ServiceName= is not supported'],
    ['data@.volume', '[Volume]\n', 'only a container can be a template'],
    ['.volume', '[Volume]\n', 'has no name'],
  ])('%s is refused with %j', (unitName, content, cause) => {
    expect(problemOf('', unitName, content)).toContain(cause);
  });

  test('passes on its ports and secrets by name only', () => {
    const spec = {
      content: CONTAINER,
      ports: [{ name: 'http' }],
      secrets: { key: { ...fromVault().key, env: 'KEY' } },
    };
    const { revision, entries } = compileUnit(unitDraft('web.container', spec));
    expect(generatorInput(revision, entries)).toMatch(
      /\[Container\]\nPodmanArgs=--env=PORT_HTTP\nPodmanArgs=--env=KEY\n/,
    );
  });

  test('comes back with an undo, and goes with one', () => {
    const [plain, quadlet] = [
      unitDraft('web.service'),
      unitDraft('web.service', { unitName: 'web.container', content: CONTAINER }),
    ];
    expect(undo(plain, compileUnit(quadlet).revision).spec).toEqual(quadlet.spec);
    expect(undo(quadlet, compileUnit(plain).revision).spec).toEqual(plain.spec);
  });
});

describe('placement', () => {
  const agent = (diskBytes?: number) => ({
    version: VERSION,
    features: FEATURES,
    capacity: { cpuMillis: 1, memoryBytes: 1, diskBytes },
  });

  test('claims disk, less what is reserved; an agent that reports none has none', () => {
    const cluster = PlannedCluster.of({
      a: { agent: agent(10 * 2 ** 30), reserved: { disk: '5Gi' } },
      b: { agent: agent() },
    });
    cluster.apply(unitDraft('db@.service', { replicas: 3, resources: { disk: '2Gi' } }));
    expect(cluster.where).toEqual({ 'db@1.service': 'a', 'db@2.service': 'a' });
    expect(cluster.report('db@.service')?.health.message).toContain('2 lack 2Gi of free disk (1Gi short, 2Gi short)');
  });

  test.each([[[8080]], [['8080']], [['22', '8000-8100']], [['8100 - 8000']]])(
    'claims no port in %j, and takes none away',
    (ports) => {
      const cluster = PlannedCluster.of({ a: { agent: agent(), reserved: { ports } } });
      cluster.apply(unitDraft('web.service', { ports: [{ name: 'http', port: 8080 }] }));
      expect(cluster.report('web.service')?.health.message).toContain('1 has port 8080 reserved');
      cluster.machine('a', { agent: agent() });
      expect(cluster.machine('a', { agent: agent(), reserved: { ports } })).toEqual([]);
      expect(cluster.where).toEqual({ 'web.service': 'a' });
    },
  );
});

test('a plan names what must be fetched, and a list of endpoints that would stay empty', () => {
  const endpoints = {
    a: { unit: 'ap', port: 'http' },
    b: { unit: 'api', port: 'htp' },
    c: { unit: 'api@1', port: 'http' },
  };
  const put = [
    unitDraft('web.service', { artifacts: { app: artifactOf('a') }, secrets: fromVault(), endpoints }),
    { ...unitDraft('api@.service', { replicas: 1, ports: [{ name: 'http' }] }), metadata: { name: 'api' } },
  ];
  const { changes, warnings } = preview(offlineCluster([machineDraft('a')]), { put });
  expect(changes[1]).toMatchObject({
    action: 'start',
    reason: expect.stringContaining('needs the artifact app, the secret key'),
  });
  expect(warnings).toEqual([
    'unit/web: spec.endpoints.a is empty: there is no Unit ap',
    'unit/web: spec.endpoints.b is empty: api has no port htp; did you mean "http"?',
  ]);
});

test.each([
  [undefined, '10.0.0.1:80\n[fd00::1]:81\n'],
  ['{address} {port}\n', '10.0.0.1 80\nfd00::1 81\n'],
  ['{"to": "{address}:{port}", "$&": 1},', '{"to": "10.0.0.1:80", "$&": 1},\n{"to": "[fd00::1]:81", "$&": 1},\n'],
])('the line %j gives %j', (line, text) => {
  expect(
    formatEndpoints({ line }, [
      ['10.0.0.1', 80],
      ['fd00::1', 81],
    ]),
  ).toBe(text);
});

describe('EndpointSlices', () => {
  const at = (address: string, port = 80, portName = 'http') => ({
    instance: `web@${address}`,
    machine: 'a',
    address,
    portName,
    port,
  });
  const service = (...ports) => ({
    ports: ports.map((each) => ({ name: '', protocol: 'TCP', port: 1, targetPort: 1, ...each })),
  });
  const brief = (slices) =>
    slices.map(({ addresses, ports }) => `${addresses} ${ports.map(({ name, port }) => `${name}:${port}`)}`);

  test('go by port and family, and leave out what the API server would refuse', () => {
    const endpoints = [
      at('10.0.0.1'),
      at('10.0.0.2'),
      at('10.0.0.3', 81),
      at('fd00::1'),
      at('127.0.0.1'),
      at('host.test'),
    ];
    expect(brief(slicesOf(service({}), endpoints))).toEqual(['10.0.0.1,10.0.0.2 :80', '10.0.0.3 :81', 'fd00::1 :80']);
  });

  test("match a port by its target's name or number, or else by its own name", () => {
    const endpoints = [at('10.0.0.1'), at('10.0.0.1', 9100, 'metrics')];
    const ports = [
      { name: 'a', targetPort: 'http' },
      { name: 'b', targetPort: 9100 },
      { name: 'metrics' },
      { name: 'http', targetPort: 'none' },
    ];
    expect(brief(slicesOf(service(...ports), endpoints))).toEqual(['10.0.0.1 a:80,b:9100,metrics:9100']);
  });

  test('send nothing to another port than the target', () => {
    expect(slicesOf(service({ name: 'http', targetPort: 8080 }), [at('10.0.0.1', 9100)])).toEqual([]);
  });

  test('hold 1,000 addresses each', () => {
    const endpoints = Array.from({ length: 1001 }, (_, index) => at(`10.0.${index >> 8}.${index & 255}`));
    expect(slicesOf(service({}), endpoints).map(({ addresses, part }) => [part, addresses.length])).toEqual([
      [0, 1000],
      [1, 1],
    ]);
  });
});
