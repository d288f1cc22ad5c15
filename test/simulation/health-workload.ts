/** Units that can be there and yet not do their job. */
import type { UnitSpec } from '../../src/crd/unit.ts';
import { ALIVE } from '../support/fake-probes.ts';
import { service, type Workload } from './workload.ts';

export const API = 'api@.service';
export const ADMIN = 'admin.service';
export const WORKER = 'worker@.service';
export const FRONT = 'front.service';
export const POLLER = 'poller.service';
export const GPU = 'gpu.service';
export const LICENSED = 'licensed.service';
export const TIMER = 'backup.timer';
export const BACKUP = 'backup.service';

export const API_PORT = 8080;
export const TIMER_PERIOD_MS = 40_000;
export const LIVENESS = { periodSeconds: 4, failureThreshold: 3 };
/** The job fails on a host that lacks this file. */
export const BACKUP_DISK = '/mnt/backup';

const needs = (path: string) => `[Unit]\nConditionPathExists=${path}\n`;
const restarting = (version: number, command: string, seconds = 0.1) =>
  `[Service]\nEnvironment=V=${version}\nRestart=always\nRestartSec=${seconds}\nExecStart=${command}\n`;

export const server = (version: number, port: number, status = 200) =>
  restarting(version, `/bin/answer ${port} ${status}`);
export const portOf = (content: string) => Number(/answer (\d+)/.exec(content)?.[1]) || undefined;

const GOOD: Record<string, (version: number) => string> = {
  [API]: (version) => server(version, API_PORT),
  [ADMIN]: (version) => server(version, 9090),
  [WORKER]: (version) => restarting(version, '/bin/serve'),
  [FRONT]: service,
  [POLLER]: (version) => restarting(version, '/bin/sleep 9', 6),
  [GPU]: (version) => needs('/dev/gpu') + restarting(version, '/bin/serve'),
  [LICENSED]: (version) => needs('/etc/licence') + service(version),
  [TIMER]: () => `[Timer]\nOnActiveSec=10\nOnUnitActiveSec=${TIMER_PERIOD_MS / 1000}\n`,
  [BACKUP]: (version) =>
    `[Service]\nType=oneshot\nEnvironment=V=${version}\nExecStart=/bin/sh -c 'sleep 2; test -e ${BACKUP_DISK}'\n`,
};

export const good = (unitName: string, version: number) => GOOD[unitName](version);
export const unmet = (unitName: string, version: number) => `${good(unitName, version)}${needs('/nonexistent')}`;

/** It does all that a good version does, for a time. */
export function crashing(unitName: string, version: number, lifeSeconds: number, restartSeconds: number) {
  return good(unitName, version)
    .replace(/RestartSec=.*/, `RestartSec=${restartSeconds}`)
    .replace(/ExecStart=(.*)/, `ExecStart=/bin/sh -c '$1 & sleep ${lifeSeconds}; exit 1'`);
}

const livenessProbe = { httpGet: { port: 'http', path: ALIVE }, ...LIVENESS };
const readinessProbe = { httpGet: { port: 'http' }, periodSeconds: 4, failureThreshold: 2 };

const SPECS: Record<string, Partial<UnitSpec>> = {
  [API]: { replicas: 3, readinessProbe, livenessProbe, update: { onFailure: 'revert', progressDeadlineSeconds: 30 } },
  [ADMIN]: { livenessProbe },
  [WORKER]: { replicas: 3 },
  [FRONT]: { dependsOn: [WORKER] },
  [POLLER]: {},
  [GPU]: { placement: { global: true } },
  [LICENSED]: {},
  [TIMER]: {},
  [BACKUP]: { desiredState: 'loaded', placement: { machineOf: [TIMER] } },
};

/** Release 0.1.0 has no probes or ports, and does not send a unit on whose Condition is unmet. */
const NEED_CURRENT_AGENTS = [API, ADMIN, LICENSED];

export const healthWorkload = (mixed: boolean): Workload => ({
  names: Object.keys(SPECS).filter((name) => !mixed || !NEED_CURRENT_AGENTS.includes(name)),
  hostFiles: {
    m1: [BACKUP_DISK, '/dev/gpu'],
    m2: [BACKUP_DISK, '/dev/gpu', '/etc/licence'],
    m3: [BACKUP_DISK, '/dev/gpu'],
    m4: [BACKUP_DISK, '/etc/licence'],
  },
  specOf(unitName, content = good(unitName, 0)) {
    const port = portOf(content);
    return { ...SPECS[unitName], content, ...(port && { ports: [{ name: 'http', port }] }) };
  },
  mended(unitName, content, nextVersion) {
    const version = Number(/(?:V=| v)(\d+)/.exec(content)?.[1]);
    return content === good(unitName, version) ? content : good(unitName, nextVersion());
  },
});
