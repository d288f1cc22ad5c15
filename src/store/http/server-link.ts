import { StoreError } from '../store.ts';
import type { Call } from './protocol.ts';

/** The way to one server. */
export interface ServerLink {
  /** The values of the answer. Fails with a StoreError, or with the signal's reason. */
  send(call: Call, token: string | undefined, signal: AbortSignal): AsyncIterable<unknown>;
  close(): void;
}

/** The call never left, so even a write may go to another server. */
export class NotSent extends StoreError {
  constructor(message: string, options?: ErrorOptions) {
    super('Unavailable', message, options);
  }
}
