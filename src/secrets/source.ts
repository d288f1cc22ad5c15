import type { Secret } from '../crd/secret.ts';

/** One entry of a source, read at one time, so that a user name and its password never disagree. */
export interface Entry {
  /** Changes whenever a value does. It says nothing about the values. */
  readonly version: string;
  readonly values: ReadonlyMap<string, Uint8Array>;
}

/** The source has answered that there is no such entry, as opposed to not answering. */
export class NoSuchSecret extends Error {}

/** Rejects with a message that holds no value. */
export type Read<Reference> = (reference: Reference, signal: AbortSignal) => Promise<Entry>;

/** The sources that a server is set up for. An age file is an entry with one value, whose key is empty. */
export interface SecretSources {
  readonly age?: Read<string> | undefined;
  readonly vault?: Read<Omit<NonNullable<Secret['vault']>, 'key'>> | undefined;
  readonly kubernetes?: Read<string> | undefined;
}

/** By the names in a Unit's `secrets`. */
export type Values = ReadonlyMap<string, Uint8Array>;

/** Encrypts to a machine's key. */
export type Seal = (recipient: string, values: Values) => Promise<string>;

/** A host's own key. */
export interface Keyring {
  /** The key's public half. With `create`, there is a key from now on. */
  recipient(create: boolean): Promise<string | undefined>;
  open(sealed: string): Promise<Values>;
}
