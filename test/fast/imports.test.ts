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
  'scheduler',
  'systemd',
  'input',
  'apply',
  'signing',
  'fleet',
  'version.ts',
];

/** The table in docs/architecture.md. */
const MAY_IMPORT = {
  crd: [],
  unit: ['crd'],
  store: ['crd', 'version.ts'],
  runtime: ['crd', 'store'],
  scheduler: BASE,
  systemd: [...BASE, 'runtime'],
  input: BASE,
  apply: [...BASE, 'input', 'store'],
  signing: BASE,
  fleet: BASE,
  controllers: BELOW_CONTROLLERS,
  api: BELOW_CONTROLLERS,
};

const ADAPTER = /^(store\/(sqlite|etcd|kubernetes)\/|systemd\/(?!(systemd|host)\.ts))/;

const files = readdirSync(SRC, { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.ts'));
const imports = files.flatMap((file) =>
  [...readFileSync(join(SRC, file), 'utf8').matchAll(/(?:from |import\()'([^']+)'/g)].map(([, specifier]) => ({
    file,
    layer: file.split('/')[0],
    local: specifier.startsWith('.'),
    target: specifier.startsWith('.') ? relative(SRC, join(SRC, dirname(file), specifier)) : specifier,
  })),
);
const offending = (test) => imports.filter(test).map(({ file, target }) => `${file} → ${target}`);

describe('imports', () => {
  it('run one way', () => {
    const layers = new Set(files.filter((file) => file.includes('/')).map((file) => file.split('/')[0]));
    expect([...layers].sort()).toEqual([...Object.keys(MAY_IMPORT), 'cli'].sort());
    expect(
      offending(
        ({ layer, local, target }) =>
          local && MAY_IMPORT[layer] && ![layer, ...MAY_IMPORT[layer]].includes(target.split('/')[0]),
      ),
    ).toEqual([]);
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

  it('give the scheduler no I/O', () => {
    expect(offending(({ layer, local, target }) => layer === 'scheduler' && !local && target !== 'tinyqueue')).toEqual(
      [],
    );
  });
});
