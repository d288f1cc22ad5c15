import { compareText } from '../../crd/json.ts';
import type { Resource } from '../../crd/resource.ts';
import { credentialOn, grantOn, pinnedMetadata, type Role, tokenOfLease } from '../../crd/token.ts';
import type { Store } from '../../store/store.ts';

/** A token or a machine's credential, as people are shown it. */
export interface Issued {
  readonly name: string;
  /** None if this version cannot read it, and so refuses it. */
  readonly role: Role | undefined;
  readonly created: string;
  readonly expires?: string | undefined;
  readonly machine?: string | undefined;
  readonly metadata?: Record<string, string> | undefined;
  readonly joinedWith?: string | undefined;
}

export const MACHINE_PREFIX = 'machine/';

export async function listIssued(store: Store, signal: AbortSignal): Promise<Issued[]> {
  const listings = await Promise.all([store.list('Lease', {}, signal), store.list('Machine', {}, signal)]);
  const all = listings.flatMap(({ items }) => items).flatMap((object) => issuedIn(object) ?? []);
  return all.sort((a, b) => Number(a.role === 'agent') - Number(b.role === 'agent') || compareText(a.name, b.name));
}

function issuedIn(object: Resource): Issued | undefined {
  const { name, creationTimestamp: created } = object.metadata;
  if (object.kind === 'Machine') {
    const { joinedWith } = credentialOn(object) ?? {};
    const metadata = pinnedMetadata(object);
    return joinedWith === undefined
      ? undefined
      : { name: MACHINE_PREFIX + name, role: 'agent', created, machine: name, metadata, joinedWith };
  }
  const token = tokenOfLease(name);
  const { role, expires, machine, metadata } = grantOn(object) ?? {};
  return token === undefined ? undefined : { name: token, role, created, expires, machine, metadata };
}
