import type { Socket } from 'node:net';
import dbus from 'dbus-next';
import { messageOf } from '../crd/errors.ts';
import type { Clock } from '../runtime/clock.ts';
import './select-properties.ts';
import { Refusal } from './systemd.ts';

export interface Call {
  readonly destination: string;
  readonly path: string;
  readonly interface: string;
  readonly member: string;
  readonly signature?: string;
  readonly body?: unknown[];
  readonly flags?: number;
}

export interface Signal {
  readonly path: string;
  readonly member: string;
  readonly body: readonly unknown[];
}

export interface Subscriber {
  /** The only ones that a map of properties arrives with. */
  readonly properties: ReadonlySet<string>;
  readonly onSignal: (signal: Signal) => void;
  readonly onClose: () => void;
}

const SYSTEMD_ERROR = /^org\.freedesktop\.(?:systemd1\.(\w+)|DBus\.Error\.(InvalidArgs|FileNotFound))$/;

/**
 * One connection to a message bus, good until it first fails. dbus-next has no timeouts and leaves calls hanging
 * when the bus goes away; here every call ends.
 */
export class Bus {
  readonly #clock: Clock;
  readonly #bus: dbus.MessageBus;
  readonly #socket: Socket;
  readonly #onClose: () => void;
  readonly #pending = new Set<(error: Error) => void>();
  #failure: Error | undefined;

  constructor(socketPath: string, clock: Clock, { properties, onSignal, onClose }: Subscriber) {
    this.#clock = clock;
    this.#onClose = onClose;
    // "socket=" makes dbus-next use Node's own sockets, not its optional native addon.
    const options = { busAddress: `unix:socket=${socketPath}`, authMethods: ['EXTERNAL' as const], properties };
    this.#bus = dbus.sessionBus(options);
    // Only this private field shows that the other side hung up.
    this.#socket = Reflect.get(this.#bus, '_connection').stream;
    this.#socket.on('close', () => this.close(`the bus at ${socketPath} closed the connection`));
    this.#bus.on('error', (error) => this.close(`cannot use the bus at ${socketPath}: ${messageOf(error)}`));
    this.#bus.on('message', (message) => {
      if (message.type === dbus.MessageType.SIGNAL && !this.#failure) onSignal(message);
    });
  }

  call(call: Call, timeoutMs: number): Promise<unknown[]> {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      const cancel = this.#clock.after(timeoutMs, () =>
        this.close(`systemd did not answer ${call.member} within ${timeoutMs / 1000} s`),
      );
      const settled = (): void => {
        cancel();
        this.#pending.delete(fail);
      };
      const fail = (error: unknown): void => {
        settled();
        reject(translate(error));
      };
      this.#pending.add(fail);
      this.#gatherWrites();
      this.#bus.call(new dbus.Message(call)).then((reply) => {
        settled();
        resolve(reply?.body ?? []);
      }, fail);
    });
  }

  /** The calls of one batch leave in one write, and so wake the bus once. */
  #gatherWrites(): void {
    if (this.#socket.writableCorked) return;
    this.#socket.cork();
    process.nextTick(() => this.#socket.uncork());
  }

  close(why: string): void {
    if (this.#failure) return;
    this.#failure = new Error(why);
    this.#socket.destroy();
    for (const fail of this.#pending) fail(this.#failure);
    this.#onClose();
  }
}

function translate(error: unknown): unknown {
  const match = error instanceof dbus.DBusError && SYSTEMD_ERROR.exec(error.type);
  return match ? new Refusal(match[1] ?? match[2] ?? '', messageOf(error)) : error;
}

export function unwrap(variant: unknown): unknown {
  return variant instanceof dbus.Variant ? variant.value : undefined;
}
