import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { REPO_ROOT } from '../support/tools.ts';
import type { Product } from '../support/versions.ts';

export interface Entry {
  /** Also its folder in .tools/matrix, and in test/matrix if it has tests of its own. */
  name: string;
  product: Product;
  version: string;
}

const VERSIONS: [Product, string[]][] = [
  ['systemd', ['247', '252', '257']],
  ['etcd', ['3.4', '3.5']],
  ['kubernetes', ['1.31', '1.34']],
];

export const ENTRIES: Entry[] = VERSIONS.flatMap(([product, versions]) =>
  versions.map((version) => ({ name: `${product}-${version}`, product, version })),
);

const SMOKE = 'test/matrix/smoke';

/** The beginnings of test files' paths. */
export const SUITES: Record<Product, { full: string[]; smoke: string[] }> = {
  systemd: { full: ['test/hosts/'], smoke: [SMOKE, 'test/hosts/systemd-adapter'] },
  etcd: {
    full: [
      ...['etcd-', 'library', 'missing-store', 'server'].map((name) => `test/integration/${name}`),
      ...['fencing', 'full-store', 'outages', 'store-loss'].map((name) => `test/hosts/${name}`),
    ],
    smoke: [SMOKE],
  },
  kubernetes: { full: ['test/kubernetes/'], smoke: [SMOKE] },
};

/** Whether a server that calls itself `reported`, such as `v1.31.4` or `247.3-7+deb11u5`, is of this entry's version. */
export function isVersionOf({ version }: Entry, reported: string): boolean {
  return `${/\d[\d.]*/.exec(reported)?.[0]}.`.startsWith(`${version}.`);
}

/** A bootstrap takes a minute or two, so this machine's own root serves for the systemd that it has. */
export function needsInstalling(entry: Entry): boolean {
  if (entry.product !== 'systemd') return true;
  return !isVersionOf(entry, spawnSync('/lib/systemd/systemd', ['--version'], { encoding: 'utf8' }).stdout ?? '');
}

/** What makes the tests use this entry's programs. */
export function environmentOf(entry: Entry): Record<string, string> {
  const folder = join(REPO_ROOT, '.tools/matrix', entry.name);
  if (entry.product !== 'systemd') return { MATRIX_BIN: join(folder, 'bin') };
  return { TESTHOST_ROOT: needsInstalling(entry) ? folder : '' };
}
