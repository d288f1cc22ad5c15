/** What a service manager says of itself, and whether an agent can work with it. */
import { UnfitManager } from './systemd.ts';

const MINIMUM_VERSION = 247;

export interface Manager {
  /** As the distribution spells it, such as `252.39-1~deb12u2`, `v243.8-1.fc31` or `systemd 219`. */
  readonly version: string;
  /** Counted from systemd 256 on, and only by the system's manager. */
  readonly softReboots: number;
}

/** A version without a number is somebody's own build, and is given the benefit of the doubt. */
export function checkVersion(version: string): void {
  if (Number(/^\D*(\d{3})/.exec(version)?.[1]) < MINIMUM_VERSION)
    throw new UnfitManager(`Flotilla needs systemd ${MINIMUM_VERSION} or later, and this host has ${version}`);
}

/** A soft reboot ends every process but keeps the kernel, and so its boot ID. */
export function bootIDOf(kernelID: string, softReboots: number): string {
  return softReboots === 0 ? kernelID : `${kernelID}+${softReboots}`;
}
