import dbus from 'dbus-next';
import type { Clock } from '../runtime/clock.ts';
import { Bus, unwrap } from './bus.ts';

const TIMEOUT_MS = 1500;

const QUESTION = {
  destination: 'org.freedesktop.login1',
  path: '/org/freedesktop/login1',
  interface: 'org.freedesktop.DBus.Properties',
  member: 'Get',
  signature: 'ss',
  body: ['org.freedesktop.login1.Manager', 'PreparingForShutdown'],
  // A logind that does not run delays nothing.
  flags: dbus.MessageFlag.NO_AUTO_START,
};

/**
 * Whether a shutdown waits for a delay inhibitor, as it does while a kubelet ends its pods. systemd itself knows nothing
 * of it yet. The question has a connection of its own, because one that gets no answer is closed.
 */
export async function isPreparingForShutdown(socketPath: string, clock: Clock): Promise<boolean> {
  const bus = new Bus(socketPath, clock, { properties: new Set(), onSignal: () => {}, onClose: () => {} });
  try {
    return unwrap((await bus.call(QUESTION, TIMEOUT_MS))[0]) === true;
  } catch {
    return false;
  } finally {
    bus.close('logind was asked');
  }
}
