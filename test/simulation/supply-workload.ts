/** A service that needs an artifact, a secret and a port, with a proxy in front; a fenced unit; and a container. */
import type { UnitSpec } from '../../src/crd/unit.ts';
import { artifactOf, PODMAN } from '../support/fake-supplies.ts';
import { fromVault } from '../support/fake-vault.ts';
import { service, WEB, type Workload } from './workload.ts';

export const PROXY = 'proxy.service';
export const LOCK = 'lock.service';
export const BOX = 'box.container';

export const web = (version: number, status = 200) =>
  `[Service]\nEnvironment=V=${version}\nRestart=on-failure\nRestartSec=1\nExecStart=/bin/answer $PORT_HTTP ${status}\n`;
export const proxy = (version: number | string) => service(version, 'ExecReload=/bin/true\n');
export const box = (version: number) => `[Container]\nImage=box\nEnvironment=V=${version}\n`;
/** Its artifact is not the one that its hash says. */
export const CORRUPT = '# corrupt\n';

export const versionOf = (content: string) => Number(/(?:V=| v)(\d+)/.exec(content)?.[1]);
export const programOf = (content: string) => `app-${versionOf(content)}`;

const GOOD: Record<string, (version: number) => string> = { [WEB]: web, [PROXY]: proxy, [LOCK]: service, [BOX]: box };
export const good = (unitName: string, version: number) => GOOD[unitName](version);

export const SPECS: Record<string, Partial<UnitSpec>> = {
  [WEB]: {
    replicas: 3,
    ports: [{ name: 'http' }],
    secrets: fromVault(),
    readinessProbe: { httpGet: { port: 'http' }, periodSeconds: 4, failureThreshold: 2 },
    update: { onFailure: 'revert', progressDeadlineSeconds: 50 },
  },
  [PROXY]: { placement: { global: true }, endpoints: { list: { unit: WEB, port: 'http' } } },
  [LOCK]: { onMachineLoss: 'fence', secrets: fromVault() },
  [BOX]: {},
};

export const SUPPLY_WORKLOAD: Workload = {
  names: Object.keys(SPECS),
  hostFiles: { m1: [PODMAN], m3: [PODMAN] },
  specOf(unitName, content = good(unitName, 0)) {
    const app = {
      ...artifactOf(programOf(content)),
      ...(content.includes(CORRUPT) && { url: artifactOf('other').url }),
    };
    return { ...SPECS[unitName], content, ...(unitName === WEB && { artifacts: { app } }) };
  },
  mended: (unitName, content, nextVersion) =>
    content === good(unitName, versionOf(content)) ? content : good(unitName, nextVersion()),
};
