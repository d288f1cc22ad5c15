/** Units whose every field is edited, some of them tied together through systemd. */
import type { UnitSpec } from '../../src/crd/unit.ts';
import { service, type Workload } from './workload.ts';

export const TICK_MS = 20_000;
export const [APP, VAULT, STORE, AGENT] = ['app@.service', 'vault@.service', 'store@.service', 'agent.service'];
export const [BASE, BOUND, NEEDY, STACK] = ['base.service', 'bound.service', 'needy@.service', 'stack.target'];
export const [SOCKET, ECHO, CLOCK, TICK] = ['echo.socket', 'echo.service', 'tick.timer', 'tick.service'];

const everywhere = { placement: { global: true } };
/** Its own pace protects nobody, so only that of the Units which are tied to it does. */
const reckless = { ...everywhere, update: { maxUnavailable: 4 } };
const RELOADS = 'ExecReload=/bin/true\n';

/** Each Unit's content at a version. */
export const CONTENT: Record<string, (version: number) => string> = {
  [APP]: (version) => `[Unit]\nPartOf=${STACK}\n${service(version, RELOADS)}`,
  [VAULT]: (version) => service(version, `${RELOADS}ExecStop=/bin/true\n`),
  [STORE]: (version) => service(version, RELOADS),
  [AGENT]: (version) => service(version, `${RELOADS}ExecStop=/bin/true\n`),
  [BASE]: (version) => service(version, RELOADS + (version % 2 ? 'ExecStop=/bin/true\n' : '')),
  [BOUND]: (version) => `[Unit]\nBindsTo=${BASE}\nAfter=${BASE}\n${service(version, RELOADS)}`,
  [NEEDY]: (version) => `[Unit]\nRequires=${BASE}\nAfter=${BASE}\n${service(version, RELOADS)}`,
  [STACK]: (version) => `[Unit]\nAfter=stage${version}.target\n`,
  [SOCKET]: (version) => `[Socket]\nListenStream=${7000 + version}\n`,
  [ECHO]: (version) => service(version, RELOADS),
  [CLOCK]: (version) => `[Timer]\nOnCalendar=*:*:0/${TICK_MS / 1000}\nAccuracySec=${version + 1}us\n`,
  [TICK]: (version) => `[Service]\nType=oneshot\nEnvironment=V=${version}\nExecStart=/bin/sleep 3\n`,
};

const SPECS: Record<string, Partial<UnitSpec>> = {
  [APP]: { replicas: 4, files: { 'app.conf': '0' }, update: { reload: true } },
  [VAULT]: { replicas: 3, onMachineLoss: 'fence' },
  [STORE]: { replicas: 3, onMachineLoss: 'wait' },
  [AGENT]: everywhere,
  [BASE]: reckless,
  [BOUND]: everywhere,
  [NEEDY]: { replicas: 4 },
  [STACK]: reckless,
  [SOCKET]: reckless,
  [ECHO]: { ...everywhere, desiredState: 'loaded' },
  [CLOCK]: {},
  [TICK]: { desiredState: 'loaded', placement: { machineOf: [CLOCK] } },
};

export const EDIT_WORKLOAD: Workload = {
  names: Object.keys(SPECS),
  specOf: (unitName, content = CONTENT[unitName](0)) => ({ ...SPECS[unitName], content }),
  mended: (unitName, _, nextVersion) => CONTENT[unitName](nextVersion()),
};
