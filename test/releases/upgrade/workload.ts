import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { parse, stringify } from 'yaml';
import { type Cluster, unitManifest } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { Repository } from '../../support/git.ts';
import { run } from '../../support/process.ts';
import type { Build } from '../../support/releases.ts';
import { recordStart, service } from '../../support/scenario.ts';
import { createKey } from '../../support/ssh-key.ts';

/** Machines a and b run anything, and c only what is signed. */
const OPEN = { machineMetadata: { pool: ['open'] } };

/** What `Workload.create` starts. */
export const INSTANCES = [
  'app-config.service',
  'app-fenced.service',
  'app-global.service',
  'app-global.service',
  'app-job.service',
  'app-persistent.service',
  'app-signed@1.service',
  'app-synced.service',
  'app-wait.service',
  'app-web@1.service',
  'app-web@2.service',
  'app-web@3.service',
];

function unitSpecs(cluster: Cluster) {
  const content = service(cluster);
  return {
    'app-web': {
      unitName: 'app-web@.service',
      content,
      replicas: 3,
      placement: {
        matchExpressions: [{ key: 'pool', operator: 'In', values: ['open'] }],
        conflicts: ['other*'],
        spreadBy: ['rack'],
      },
      resources: { cpu: '10m', memory: '1Mi' },
      update: { maxUnavailable: '50%', onFailure: 'revert' },
      reschedule: { afterFailures: 3, backoffSeconds: 5 },
      dependsOn: ['app-job'],
    },
    'app-config': { content, files: { 'b.env': 'B=é\n', 'a.env': 'A=1\n' }, placement: { machineID: 'a' } },
    'app-global': { content: `${content}[X-Fleet]\nGlobal=true\nMachineMetadata=pool=open\n` },
    'app-persistent': { content, persistent: true, placement: { machineID: 'b' } },
    'app-wait': { content, onMachineLoss: 'wait', placement: OPEN },
    'app-fenced': { content, onMachineLoss: 'fence', placement: OPEN },
    'app-job': {
      content: `[Service]\nType=oneshot\nExecStart=/bin/sh -c '${recordStart(cluster)}'\n`,
      placement: OPEN,
    },
    'app-synced': { content, placement: OPEN },
    // Every field that a signature covers is set.
    'app-signed': {
      unitName: 'app-signed@.service',
      content,
      replicas: 1,
      files: { env: 'A=1\n' },
      persistent: true,
      onMachineLoss: 'wait',
      placement: { machineID: 'c' },
    },
  };
}

/** The user's side of a cluster: one Unit of each sort, as it was last written. `app-synced` comes from a Source. */
export class Workload {
  readonly units;
  readonly source;
  readonly machines;
  readonly #cluster: Cluster;
  readonly #signer: Build;
  readonly #key;
  readonly #repo: Repository;

  constructor(cluster: Cluster, signer: Build) {
    this.#cluster = cluster;
    this.#signer = signer;
    this.#key = createKey(cluster.folder, 'signer');
    this.#repo = new Repository(cluster.folder);
    const signers = join(cluster.folder, 'allowed_signers');
    writeFileSync(signers, this.#key.line());
    this.units = unitSpecs(cluster);
    this.source = { repo: this.#repo.path, ref: 'main', path: 'prod', prune: true, intervalSeconds: 1 };
    this.machines = {
      a: { metadata: { pool: 'open' } },
      b: { metadata: { pool: 'open' } },
      c: { flags: ['--allowed-signers', signers] },
    };
  }

  async create(): Promise<void> {
    const manifest = (kind, name, spec) => stringify({ apiVersion: 'flotilla.dev/v1', kind, metadata: { name }, spec });
    this.units['app-signed'] = await this.sign('app-signed', this.units['app-signed']);
    this.commit();
    await this.apply(
      manifest('Source', 'prod', this.source),
      manifest('Machine', 'a', { metadata: { rack: 'r1' }, reserved: { memory: '1Mi' } }),
    );
    await this.untilReady();
  }

  async sign(name: string, spec) {
    const input = unitManifest(name, spec);
    return parse(await run([...this.#signer.flotilla, 'sign', '--key', this.#key.file, '-'], { input })).spec;
  }

  /** Applies a new generation of each Unit but the Source's, together with these manifests. */
  async apply(...more: string[]): Promise<void> {
    const names = Object.keys(this.units).filter((name) => name !== 'app-synced');
    await this.#cluster.apply(...names.map((name) => this.#nextGeneration(name)), ...more);
  }

  /** Commits a new generation of the Source's Unit, together with these files. */
  commit(more: Record<string, string> = {}): void {
    this.#repo.commit({ 'prod/synced.yaml': this.#nextGeneration('app-synced'), ...more });
  }

  /** Waits until the last commit is synced, and each Unit is Ready at its last generation. */
  async untilReady(): Promise<void> {
    const commit = this.#repo.git('rev-parse', 'HEAD');
    await eventually(async () => expect(await this.#cluster.get('sources')).toMatchObject([{ status: { commit } }]));
    await this.#cluster.wait(...Object.keys(this.units));
  }

  /** The change concerns only the scheduler, which must plan the Unit again before it is Ready. */
  #nextGeneration(name: string): string {
    const spec = this.units[name];
    const progressDeadlineSeconds = (spec.update?.progressDeadlineSeconds ?? 600) + 1;
    spec.update = { ...spec.update, minReadySeconds: 0, progressDeadlineSeconds };
    return unitManifest(name, spec);
  }
}
