import type { UnitSpec } from '../../src/crd/unit.ts';
import type { World, WorldOptions } from './world.ts';

/** The Units of a story, and what their user knows about them. */
export interface Workload {
  readonly names: readonly string[];
  /** The files that each machine has from the start. */
  readonly hostFiles?: Record<string, readonly string[]>;
  /** What the world needs for them, and what is done to it first. */
  readonly world?: Pick<WorldOptions, 'kubernetes' | 'policy'>;
  prepare?(world: World): Promise<void>;
  /** The hosts' own units. */
  readonly hostUnits?: readonly string[];
  /** A Unit as it is first written, or with other content. */
  specOf(unitName: string, content?: string): Partial<UnitSpec>;
  /** This content if it can become Ready, or else a new version that can. */
  mended(unitName: string, content: string, nextVersion: () => number): string;
}

export const service = (version: number | string, extra = '') =>
  `[Service]\n${extra}ExecStart=/bin/serve v${version}\n`;
export const job = (version: number) => `[Service]\nType=oneshot\nExecStart=/bin/sleep 0.${500 + version}\n`;
export const broken = (version: number) => `[Service]\nEnvironment=V=${version}\nExecStart=/bin/false\n`;

export const WEB = 'web@.service';

/** One Unit for each promise that the simulation checks. */
const SPECS: Record<string, Partial<UnitSpec>> = {
  [WEB]: { replicas: 3, placement: { conflicts: ['web@*'] }, update: { onFailure: 'revert' } },
  'side@.service': { replicas: 3, placement: { machineOf: ['web@%i.service'] } },
  'lock.service': { onMachineLoss: 'fence', resources: { memory: '1Gi' } },
  'queue@.service': { replicas: 2, onMachineLoss: 'fence', placement: { spreadBy: ['zone'] } },
  'disk.service': { onMachineLoss: 'wait', persistent: true, files: { 'disk.env': 'A=1\n' } },
  'log.service': { placement: { global: true } },
  'migrate.service': { content: job(0) },
  'app.service': { dependsOn: ['migrate.service'], placement: { conflicts: ['lock.service'] } },
};

export const UNIT_NAMES = Object.keys(SPECS);

export const PLACEMENT_WORKLOAD: Workload = {
  names: UNIT_NAMES,
  specOf: (unitName, content) => ({ ...SPECS[unitName], content: content ?? SPECS[unitName].content ?? service(0) }),
  mended: (_, content, nextVersion) => (content.includes('false') ? service(nextVersion()) : content),
};

export const DB = 'db@.service';

/** For stores and hosts that lose their data. */
const RECOVERY_SPECS: Record<string, Partial<UnitSpec>> = {
  [WEB]: { replicas: 3, update: { minReadySeconds: 2 } },
  [DB]: { replicas: 2, onMachineLoss: 'wait' },
  'lock.service': { onMachineLoss: 'fence' },
  'mail.service': { onMachineLoss: 'wait' },
  'log.service': { placement: { global: true } },
  'dump@.service': { replicas: 1, placement: { machineOf: ['db@%i.service'] } },
};

export const RECOVERY_WORKLOAD: Workload = {
  names: Object.keys(RECOVERY_SPECS),
  specOf: (unitName, content = service(0)) => ({ ...RECOVERY_SPECS[unitName], content }),
  mended: (_, content) => content,
};

export const isFenced = (unit: string) => /^(lock|queue)/.test(unit);
export const isGlobal = (unit: string) => /^(log|gpu)\./.test(unit);
export const isJob = (unit: string) => unit === 'migrate.service';
export const waits = (unit: string) => /^(disk|db@|mail)/.test(unit);

export function inConflict(a: string, b: string) {
  const pair = [a, b].sort().join(' ');
  return a !== b && (/^web@\S+ web@/.test(pair) || pair === 'app.service lock.service');
}
