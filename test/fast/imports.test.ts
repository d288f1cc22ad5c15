import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';

const SRC = fileURLToPath(new URL('../../src', import.meta.url));

const BASE = ['crd', 'unit'];
const BELOW_CONTROLLERS = [
  ...BASE,
  'store',
  'runtime',
  'planner',
  'systemd',
  'input',
  'apply',
  'signing',
  'fleet',
  'net',
  'secrets',
  'artifacts',
  'version.ts',
];

/** The table in docs/architecture.md. */
const MAY_IMPORT = {
  crd: [],
  unit: ['crd'],
  net: ['version.ts'],
  store: ['crd', 'net', 'version.ts'],
  runtime: ['crd', 'store'],
  planner: BASE,
  secrets: [...BASE, 'net', 'runtime'],
  artifacts: [...BASE, 'net', 'runtime'],
  systemd: [...BASE, 'runtime', 'secrets', 'artifacts'],
  input: BASE,
  apply: [...BASE, 'input', 'store'],
  signing: BASE,
  fleet: BASE,
  controllers: BELOW_CONTROLLERS,
  api: BELOW_CONTROLLERS,
  config: [...BASE, 'store', 'input', 'runtime', 'api/endpoint.ts'],
  daemon: [...BELOW_CONTROLLERS, 'controllers', 'api', 'config'],
  cli: [...BELOW_CONTROLLERS, 'controllers', 'api', 'config', 'daemon'],
};

/** Everything in these folders, lowest first. Each part imports only those before it. */
const STACKS = {
  planner: ['state', 'rollout', 'round', 'placement', 'status', 'plan.ts', 'preview'],
  'controllers/agent': [
    'state',
    'fence',
    'sources',
    'lease',
    'files',
    'run',
    'status',
    'drop-ins',
    'reconcile',
    'agent.ts',
  ],
};

const ADAPTER =
  /^(store\/(sqlite|etcd|kubernetes)\/|store\/http\/(?!protocol)|systemd\/(?!(systemd|host)\.ts)|secrets\/vault|artifacts\/(?!artifact-cache))/;

const files = readdirSync(SRC, { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.ts'));
const imports = files.flatMap((file) =>
  [...readFileSync(join(SRC, file), 'utf8').matchAll(/(?:from |import |import\()'([^']+)'/g)].map(([, specifier]) => ({
    file,
    layer: file.split('/')[0],
    local: specifier.startsWith('.'),
    target: specifier.startsWith('.') ? relative(SRC, join(SRC, dirname(file), specifier)) : specifier,
  })),
);
const offending = (test) => imports.filter(test).map(({ file, target }) => `${file} → ${target}`);
const isIn = (path, place) => path === place || path.startsWith(`${place}/`);

describe('imports', () => {
  it('run one way', () => {
    const layers = new Set(files.filter((file) => file.includes('/')).map((file) => file.split('/')[0]));
    expect([...layers].sort()).toEqual(Object.keys(MAY_IMPORT).sort());
    expect(
      offending(
        ({ layer, local, target }) =>
          local && MAY_IMPORT[layer] && ![layer, ...MAY_IMPORT[layer]].some((place) => isIn(target, place)),
      ),
    ).toEqual([]);
  });

  it.each(Object.entries(STACKS))('run one way inside %s', (folder, parts) => {
    expect(readdirSync(join(SRC, folder)).sort()).toEqual(parts.toSorted());
    const height = (path) => parts.findIndex((part) => isIn(path, `${folder}/${part}`));
    expect(offending(({ file, target }) => isIn(file, folder) && height(target) > height(file))).toEqual([]);
  });

  it('form no circle, not even of types', () => {
    const circles: string[] = [];
    const done = new Set();
    const walk = (file, path) => {
      if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(' → '));
      if (done.has(file)) return;
      done.add(file);
      for (const each of imports) if (each.file === file && each.local) walk(each.target, [...path, file]);
    };
    for (const file of files) walk(file, []);
    expect(circles).toEqual([]);
  });

  it('never lead from a controller or the API to an adapter', () => {
    expect(offending(({ layer, target }) => ['controllers', 'api'].includes(layer) && ADAPTER.test(target))).toEqual(
      [],
    );
  });

  it('never lead from one controller to another', () => {
    const controller = (path) => /^controllers\/([^/]+)\//.exec(path)?.[1];
    expect(
      offending(
        ({ file, target }) => controller(file) && controller(target) && controller(file) !== controller(target),
      ),
    ).toEqual([]);
  });

  it('give the planner no I/O', () => {
    expect(offending(({ layer, local, target }) => layer === 'planner' && !local && target !== 'tinyqueue')).toEqual(
      [],
    );
  });
});
