/** What a daemon calls itself when its settings do not say. */
import { existsSync, readFileSync } from 'node:fs';
import { type NetworkInterfaceInfo, networkInterfaces } from 'node:os';
import type { AGENT_SETTINGS, Settings } from '../config/table.ts';
import type { HostOptions } from '../systemd/open-host.ts';

export function hostOptionsOf(
  settings: Pick<Settings<typeof AGENT_SETTINGS>, 'user' | 'stateDir' | 'machineId' | 'machineIdFile'>,
): HostOptions {
  const { user, stateDir, machineId: machineID, machineIdFile: machineIDFile } = settings;
  return { user, stateDir, machineID, machineIDFile };
}

/** A host name as a Machine's name. `fallback` is for one that gives none. */
export function nameFromHostname(hostname: string, fallback = ''): string {
  const labels = hostname
    .toLowerCase()
    .split('.')
    .map((label) => label.replace(/[^a-z0-9-]/g, '-').replace(/^-+|-+$/g, ''));
  const name = labels.filter(Boolean).join('.') || fallback;
  if (name === '') throw new Error(`the host name ${JSON.stringify(hostname)} gives no Machine name: use --name`);
  return name;
}

/** Found without sending a packet. Undefined on a machine that has only loopback. */
export function defaultAddress(): string | undefined {
  const routes = existsSync('/proc/net/route') ? readFileSync('/proc/net/route', 'utf8') : '';
  return pickAddress(networkInterfaces(), /^(\S+)\t0{8}\t/m.exec(routes)?.[1]);
}

export function pickAddress(
  interfaces: NodeJS.Dict<Pick<NetworkInterfaceInfo, 'address' | 'family' | 'internal'>[]>,
  defaultInterface = '',
): string | undefined {
  const usable = (interfaces[defaultInterface] ?? Object.values(interfaces).flatMap((each) => each ?? [])).filter(
    ({ address, internal }) => !internal && !/^(169\.254\.|fe[89ab].:)/i.test(address),
  );
  return (usable.find(({ family }) => family === 'IPv4') ?? usable[0])?.address;
}
