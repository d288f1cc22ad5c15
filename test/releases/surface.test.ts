import { beforeAll, describe, expect, it } from 'vitest';
import { RELEASES, WORKING_TREE } from '../support/releases.ts';
import { requires } from '../support/tools.ts';
import { commandsOf, settingsOf } from './surface/commands.ts';
import { metricsOf, routesOf } from './surface/http.ts';
import { exportsOf } from './surface/library.ts';
import { crdFieldsOf, schemaFieldsOf } from './surface/manifests.ts';

/**
 * `read` lists what a build offers, one fact a line. `samples` has one fact of each sort, which every release has: a
 * reader that no longer finds that sort would otherwise pass.
 */
const PARTS = [
  {
    name: 'commands, flags and arguments',
    read: (build) => commandsOf(build),
    samples: [
      'flotilla --version',
      'flotilla accept-store',
      'flotilla rollout status --timeout VALUE',
      'flotilla apply -f VALUE...',
      'flotilla get --output wide',
      'flotilla get argument 2 is optional',
      'flotilla wait argument 1 repeats',
    ],
  },
  { name: 'settings and variables', read: settingsOf, samples: ['etcd-password:', 'FLOTILLA_API_TOKEN'] },
  {
    name: 'HTTP routes',
    read: routesOf,
    samples: ['GET /', 'GET /healthz', 'GET /dashboard/units/*', 'PUT /fleet/v1/units/*', 'GET /v1-alpha/discovery'],
  },
  {
    name: 'metrics and labels',
    read: metricsOf,
    samples: ['flotilla_leader gauge', 'flotilla_reconcile_seconds{controller}', 'flotilla_instances{state="ready"}'],
  },
  { name: 'library exports', read: exportsOf, samples: ['value plan', 'declared plan', 'declared Backend'] },
  {
    name: 'CRD names and fields',
    read: crdFieldsOf,
    samples: [
      'Unit is called flu',
      'flotilla.dev/v1 Unit/scale',
      'flotilla.dev/v1 Unit.spec.placement.matchExpressions[].operator = NotIn',
      'flotilla.dev/v1 Assignment.status.job is optional',
    ],
  },
  {
    name: 'manifest fields',
    read: schemaFieldsOf,
    samples: ['unit.json.spec.onMachineLoss = fence', 'unit.json.spec.files.*: string', 'source.json.spec.repo'],
  },
];

for (const release of RELEASES) {
  describe.runIf(requires(...release.needs))(`what ${release.name} released`, () => {
    beforeAll(() => release.build());

    it.each(PARTS)('is still there: $name', async ({ read, samples }) => {
      const [released, present] = await Promise.all([read(release, release), read(WORKING_TREE, release)]);
      expect(lacking(released, samples), 'not found in the release').toEqual([]);
      expect(lacking(present, released), 'released, but gone').toEqual([]);
    });
  });
}

function lacking(facts: readonly string[], wanted: readonly string[]): string[] {
  return [...new Set(wanted)].filter((fact) => !facts.includes(fact));
}
