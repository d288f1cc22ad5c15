import dbus from 'dbus-next';
import { isRecord } from '../crd/json.ts';
import type { Clock } from '../runtime/clock.ts';
import { Bus, type Call, unwrap } from './bus.ts';
import { Refusal } from './systemd.ts';

const QUESTION_TIMEOUT_MS = 1500;
const REBOOT_TIMEOUT_MS = 30_000;

const LOGIND = { destination: 'org.freedesktop.login1', path: '/org/freedesktop/login1' };
const MANAGER = 'org.freedesktop.login1.Manager';

/** The bus does not know logind, or systemd has no unit for it that it may start. */
const ABSENT = /ServiceUnknown|NameHasNoOwner|Spawn\.|NoSuchUnit|UnitMasked/;

/** Whether a shutdown waits for a delay inhibitor, as it does while a kubelet ends its pods. systemd knows nothing of it yet. */
export async function isPreparingForShutdown(socketPath: string, clock: Clock): Promise<boolean> {
  const question = {
    ...LOGIND,
    interface: 'org.freedesktop.DBus.Properties',
    member: 'Get',
    signature: 'ss',
    body: [MANAGER, 'PreparingForShutdown'],
    // A logind that does not run delays nothing.
    flags: dbus.MessageFlag.NO_AUTO_START,
  };
  return ask(socketPath, clock, question, QUESTION_TIMEOUT_MS).then(
    ([answer]) => unwrap(answer) === true,
    () => false,
  );
}

/** Returns false if the host has no logind. */
export async function rebootThroughLogind(socketPath: string, clock: Clock): Promise<boolean> {
  const request = { ...LOGIND, interface: MANAGER, member: 'Reboot', signature: 'b', body: [false] };
  try {
    await ask(socketPath, clock, request, REBOOT_TIMEOUT_MS);
    return true;
  } catch (error) {
    if (ABSENT.test(error instanceof Refusal ? error.code : String(isRecord(error) && error.type))) return false;
    throw error;
  }
}

/** On a connection of its own, because one that gets no answer is closed. */
async function ask(socketPath: string, clock: Clock, call: Call, timeoutMs: number): Promise<unknown[]> {
  const bus = new Bus(socketPath, clock, { properties: new Set(), onSignal: () => {}, onClose: () => {} });
  try {
    return await bus.call(call, timeoutMs);
  } finally {
    bus.close('logind was asked');
  }
}
