/** Manifests for the planning rows. */
import type { Draft } from '../src/crd/resource.ts';
import { machineDraft, SERVICE, unitDraft } from '../test/support/objects.ts';
import { numbered } from './measure.ts';

export interface Input {
  readonly drafts: Draft[];
  /** How many instances a plan must place, and how many it must leave waiting. */
  readonly placed: number;
  readonly pending: number;
}

const machines = (count: number) =>
  numbered('m', count).map((name, index) =>
    machineDraft(name, {
      metadata: { region: `r${index % 4}`, zone: `z${index % 12}`, rack: `k${index >> 1}`, host: name },
    }),
  );

/** Services that conflict, spread, select a region and claim resources, each with a sidekick. */
export function mixedCluster(machineCount: number, instances: number): Input {
  // A region has a quarter of the machines, and replicas that conflict need one each.
  const replicas = Math.min(100, machineCount / 5);
  const units = numbered('web', instances / replicas / 2).flatMap((web, index) => [
    unitDraft(`${web}@.service`, {
      replicas,
      resources: { cpu: '500m', memory: `${1 + (index % 2)}Gi` },
      placement: { conflicts: [`${web}@*`], spreadBy: ['zone'], machineMetadata: { region: [`r${index % 4}`] } },
    }),
    unitDraft(`${web}-proxy@.service`, {
      replicas,
      resources: { cpu: '100m' },
      placement: { machineOf: [`${web}@%i.service`] },
    }),
  ]);
  const hosts = numbered('m', machineCount).map((name, index) =>
    machineDraft(name, { metadata: { region: `r${index % 4}`, zone: `z${index % 12}` } }),
  );
  return { drafts: [...hosts, ...units], placed: instances, pending: 0 };
}

const times = (count: number, make: (index: number) => Draft) => Array.from({ length: count }, (_, i) => make(i));
const units = (count: number, specOf: (index: number) => object) =>
  times(count, (index) => unitDraft(`u${index}-a.service`, specOf(index)));
const templates = (replicas: number, spec: object = {}) =>
  times(10, (index) => unitDraft(`u${index}@.service`, { replicas, ...spec }));
const input = (hosts: number, drafts: Draft[], placed: number, pending = 0): Input => ({
  drafts: [...machines(hosts), ...drafts],
  placed,
  pending,
});
const before = (index: number) => (index > 0 ? [`u${index - 1}-a.service`] : []);

/** Inputs that invite quadratic work, each for a size of up to 10,000. */
export const SHAPES: Record<string, (size: number) => Input> = {
  'Units without rules': (n) =>
    input(
      10,
      units(n, () => ({})),
      n,
    ),
  'a chain of dependsOn': (n) =>
    input(
      3,
      units(n, (i) => ({ dependsOn: before(i) })),
      n,
    ),
  'a circle of dependsOn': (n) =>
    input(
      3,
      units(n, (i) => ({ dependsOn: before(i || n) })),
      n,
      n,
    ),
  'one group, as a chain': (n) =>
    input(
      3,
      units(n, (i) => ({ placement: { machineOf: before(i), conflicts: [`x${i}-*`] } })),
      n,
    ),
  'one group, as a star': (n) =>
    input(
      3,
      units(n, (i) => ({ placement: { machineOf: before(Math.min(i, 1)) } })),
      n,
    ),
  'a group whose root is missing': (n) =>
    input(
      3,
      units(n, (i) => ({ placement: { machineOf: before(i || n + 1) } })),
      0,
      n,
    ),
  'a group with one misfit': (n) =>
    input(
      3,
      units(n, (i) => ({
        placement: { machineOf: before(Math.min(i, 1)), machineMetadata: i === n / 2 ? { zone: ['none'] } : {} },
      })),
      n - 1,
      1,
    ),
  'groups of two': (n) =>
    input(
      n / 10,
      units(n, (i) => ({ placement: { machineOf: i % 2 ? before(i) : [] } })),
      n,
    ),
  'globs with a prefix': (n) =>
    input(
      10,
      units(n, (i) => ({ placement: { conflicts: [`u${i}-*`] } })),
      n,
    ),
  'globs without one': (n) =>
    input(
      10,
      units(n, (i) => ({ placement: { conflicts: [`*u${i}-*.service`] } })),
      n,
    ),
  'a glob for each instance': (n) => input(10, templates(n, { placement: { conflicts: ['u*@%i.service'] } }), 10 * n),
  "pending for another's rule": (n) =>
    input(
      n / 100,
      [unitDraft('guard.service', { content: `${SERVICE}[X-Fleet]\nGlobal=true\nConflicts=u*\n` }), ...templates(n)],
      n / 100,
      10 * n,
    ),
  'pending for a port': (n) =>
    input(n / 10, templates(n, { ports: [{ name: 'http', port: 80 }] }), n / 10, 10 * n - n / 10),
  'pending, each for its own selector': (n) =>
    input(
      n / 10,
      units(n, (i) => ({ placement: { machineMetadata: { host: [`none-${i}`] } } })),
      0,
      n,
    ),
  'a selector for each machine': (n) =>
    input(
      n,
      units(n, (i) => ({ placement: { global: i % 2 === 0, machineMetadata: { host: [`m-${i + 1}`] } } })),
      n,
    ),
  'spread over many racks': (n) => input(n / 10, templates(n, { placement: { spreadBy: ['zone', 'rack'] } }), 10 * n),
  endpoints: (n) =>
    input(
      n / 100,
      units(n, (i) => ({
        ports: [{ name: 'http' }],
        endpoints: { peers: { unit: i % 2 ? 'u0-a' : `u${i + 1}-a`, port: 'http' } },
      })),
      n,
    ),
};
