import type { Grant } from '../crd/token.ts';
import type { Logger } from '../runtime/context.ts';

/** Who is asking. `name` is for logs and messages. */
export type Caller = Person | Joiner | JoinedMachine;

export interface Person {
  readonly role: 'admin' | 'viewer';
  readonly name: string;
}

export interface Joiner extends Pick<Grant, 'machine' | 'metadata'> {
  readonly role: 'join';
  readonly name: string;
}

export interface JoinedMachine {
  readonly role: 'agent';
  /** The Machine's. */
  readonly name: string;
  readonly uid: string;
  readonly machineID: string;
}

/** A caller, for as long as its credentials hold. */
export interface Admission {
  readonly caller: Caller;
  /** Calls back once if they are withdrawn. Returns the function that ends this. */
  onRevoked?(listener: (why: Error) => void): () => void;
}

/** The record of one write, or of the attempt. */
export function audit(
  log: Logger,
  { name, role }: Pick<Caller, 'name' | 'role'>,
  op: string,
  object: string,
  outcome: string,
): void {
  log.info({ by: name, role, op, object, outcome }, 'audit');
}
