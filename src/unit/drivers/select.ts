import { isDropIn } from '../../crd/drop-in.ts';
import { splitUnitName, UNIT_TYPES } from '../name.ts';
import type { Entry } from '../syntax.ts';
import { continuous, type Driver, inPlace } from './driver.ts';
import { slice, target } from './group.ts';
import { automount, mount, swap } from './mount.ts';
import { definesJob, job, quadlet, service } from './service.ts';
import { socket } from './socket.ts';
import { path, timer } from './timer.ts';

const DRIVERS: Readonly<Record<(typeof UNIT_TYPES)[number], Driver>> = {
  service,
  socket,
  timer,
  path,
  mount,
  automount,
  swap,
  target,
  slice,
  device: inPlace,
};

/** The one place where a unit's suffix decides how it is run. Validation refuses a suffix that has no driver. */
export function driverFor(unitName: string, entries: readonly Entry[], isQuadlet = false): Driver {
  // Whether the unit is a job, or runs at all, only its host knows.
  if (isDropIn(unitName)) return service;
  const suffix = splitUnitName(unitName).type;
  const type = UNIT_TYPES.find((known) => known === suffix);
  if (type === 'service' && definesJob(entries)) return job;
  if (isQuadlet) return quadlet;
  return type ? DRIVERS[type] : continuous;
}
