/** Tokens for `flotilla server`: their text, and what the store keeps of them, which is a hash and never the secret. */
import { AUTHORITY, CREDENTIAL, PINNED_METADATA, TOKEN } from './annotations.ts';
import { tryParseJson } from './json.ts';
import { type Draft, OBJECT_NAME, objectName, stringMap } from './resource.ts';
import { z } from './zod.ts';

export const ISSUED_ROLES = ['admin', 'viewer', 'join'] as const;

/** `agent` is what a machine trades a `join` token for. */
const role = z.enum([...ISSUED_ROLES, 'agent']);
export type Role = z.infer<typeof role>;

export interface Token {
  readonly role: Role;
  /** The fingerprint of the servers' authority. A server with a certificate from elsewhere has none. */
  readonly authority: string | undefined;
  readonly secret: string;
  /** For `agent`, the Machine's. */
  readonly name: string;
}

export const TOKEN_PREFIX = 'flotilla1.';
const NO_AUTHORITY = '-';
const TEXT = /^(\w+)\.(-|[0-9a-f]{64})\.([0-9a-f]{64})\.(.{1,253})$/;

export function formatToken({ role, authority = NO_AUTHORITY, secret, name }: Token): string {
  return TOKEN_PREFIX + [role, authority, secret, name].join('.');
}

/** Nothing for other text, such as a line of `--api-token-file`. */
export function parseToken(text: string): Token | undefined {
  const fields = text.startsWith(TOKEN_PREFIX) ? TEXT.exec(text.slice(TOKEN_PREFIX.length)) : undefined;
  const [, word, authority, secret = '', name = ''] = fields ?? [];
  const { data } = role.safeParse(word);
  if (!data || !OBJECT_NAME.test(name)) return undefined;
  return { role: data, authority: authority === NO_AUTHORITY ? undefined : authority, secret, name };
}

export const secretHash = z.string().regex(/^[0-9a-f]{64}$/);

// Strict: a restriction from a newer version must void the token, never be dropped.
const grant = z.strictObject({
  role: z.enum(ISSUED_ROLES),
  sha256: secretHash,
  expires: z
    .string()
    .refine((text) => !Number.isNaN(Date.parse(text)))
    .optional(),
  /** For `join`: the only name that it admits, which may be that of a Machine with no credential. */
  machine: objectName.optional(),
  /** For `join`: what counts instead of the metadata that the agent reports. */
  metadata: stringMap.optional(),
});
export type Grant = z.infer<typeof grant>;

const LEASE_PREFIX = 'token-';

/** A grant is kept on a Lease. Every store has that kind, no apply prunes it, and Kubernetes keeps it in our namespace. */
export function tokenLeaseName(name: string): string {
  return LEASE_PREFIX + name;
}

export function tokenOfLease(leaseName: string): string | undefined {
  return leaseName.startsWith(LEASE_PREFIX) ? leaseName.slice(LEASE_PREFIX.length) : undefined;
}

export function grantOn(lease: Draft | undefined): Grant | undefined {
  return grant.safeParse(tryParseJson(lease?.metadata.annotations?.[TOKEN])).data;
}

const credential = z.strictObject({
  sha256: secretHash,
  /** The only machine ID that the agent may report. */
  machineID: z.string(),
  /** The name of the token that it joined with. */
  joinedWith: z.string(),
});
export type Credential = z.infer<typeof credential>;

/** A machine's credential is kept on its Machine, so that the two come and go in one write. */
export function credentialOn(machine: Draft | undefined): Credential | undefined {
  return credential.safeParse(tryParseJson(machine?.metadata.annotations?.[CREDENTIAL])).data;
}

/** A pin that cannot be read still binds, to nothing. */
export function pinnedMetadata(machine: Partial<Draft>): Record<string, string> | undefined {
  const text = machine.metadata?.annotations?.[PINNED_METADATA];
  return text === undefined ? undefined : (stringMap.safeParse(tryParseJson(text)).data ?? {});
}

/** Where servers with `--auto-tls` announce their authority, for new tokens to carry. */
export const AUTHORITY_LEASE = 'authority';

export function authorityOn(lease: Draft | undefined): string | undefined {
  return secretHash.safeParse(lease?.metadata.annotations?.[AUTHORITY]).data;
}
