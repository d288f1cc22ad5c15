/** Transient units, by which an agent in a container has the host run a program for it. */
import { randomBytes } from 'node:crypto';
import dbus from 'dbus-next';
import { RESERVED_PREFIX } from '../unit/compile.ts';
import type { Exit } from './systemd.ts';

/** Each with its D-Bus signature. */
export type Properties = Readonly<Record<string, readonly [signature: string, value: unknown]>>;

export interface TransientEnd {
  /** How its start job ended. */
  readonly job: string;
  /** How the unit did, if it has. */
  readonly result: string | undefined;
  readonly exit: Exit | undefined;
}

export interface Transients {
  /** Creates the units, starts the first and waits until that start is over. */
  startTransient(
    name: string,
    properties: Properties,
    companions: Readonly<Record<string, Properties>>,
    signal: AbortSignal,
  ): Promise<TransientEnd>;

  /** A property of the unit's type, such as a service's `User`. */
  property(name: string, property: string, signal: AbortSignal): Promise<unknown>;
}

export function encodeProperties(properties: Properties): unknown[] {
  return Object.entries(properties).map(([name, [signature, value]]) => [name, new dbus.Variant(signature, value)]);
}

/** It waits for no other unit, leaves nothing behind, and logs nothing while all is well. */
export const UNOBTRUSIVE: Properties = {
  DefaultDependencies: ['b', false],
  CollectMode: ['s', 'inactive-or-failed'],
  LogLevelMax: ['i', 3],
};

/** systemd would expand `$NAME` in the arguments. */
export function execStart(command: readonly string[]): Properties {
  const argv = command.map((word) => word.replaceAll('$', () => '$$'));
  return { ExecStart: ['a(sasb)', [[command[0], argv, false]]] };
}

/** Runs a command on the host to its end. At the timeout it is killed, with all that it has started. */
export function runOnHost(
  systemd: Transients,
  command: readonly string[],
  timeoutMs: number,
  properties: Properties,
  signal: AbortSignal,
): Promise<TransientEnd> {
  const name = `${RESERVED_PREFIX}check-${randomBytes(6).toString('hex')}.service`;
  const oneshot: Properties = {
    Type: ['s', 'oneshot'],
    TimeoutStartUSec: ['t', BigInt(timeoutMs * 1000)],
    TimeoutStopUSec: ['t', 1_000_000n],
    KillSignal: ['i', 9],
  };
  return systemd.startTransient(name, { ...UNOBTRUSIVE, ...oneshot, ...execStart(command), ...properties }, {}, signal);
}
