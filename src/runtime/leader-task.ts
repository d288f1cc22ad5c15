import { isHeld, LEADER_LEASE, LeaseKind } from '../crd/lease.ts';
import { Collection } from '../store/collection.ts';
import { type Store, supportedIdentity } from '../store/store.ts';
import type { Term } from './leader-election.ts';

/** Rejects unless this process may still write as the leader. */
export type ConfirmLead = (signal: AbortSignal) => Promise<void>;

/** Work for the leader alone. It is started afresh for every term, and runs until its signal is aborted. */
export type LeaderTask = (signal: AbortSignal, confirmLead?: ConfirmLead) => Promise<void>;

/** The signal comes only with the next renewal, and later still to a process that was paused. So this asks the store. */
export function leadConfirmer(store: Store, identity: string, term: Pick<Term, 'assertHeld'>): ConfirmLead {
  const leases = new Collection(store, LeaseKind);
  return async (signal) => {
    const [lease] = await Promise.all([leases.get(LEADER_LEASE, signal), supportedIdentity(store, signal)]);
    if (!lease || !isHeld(lease) || lease.spec.holderIdentity !== identity) {
      throw new Error('the leadership Lease is no longer ours');
    }
    term.assertHeld();
  };
}

/** The same store, with the leadership confirmed before each write. A task that runs outside an election has none. */
export function whileLeading(store: Store, confirmLead: ConfirmLead | undefined): Store {
  if (!confirmLead) return store;
  return {
    description: store.description,
    identity: (signal) => store.identity(signal),
    get: (kind, name, signal) => store.get(kind, name, signal),
    list: (kind, selector, signal) => store.list(kind, selector, signal),
    watch: (kind, selector, after, signal) => store.watch(kind, selector, after, signal),
    create: (draft, signal) => confirmLead(signal).then(() => store.create(draft, signal)),
    update: (current, edit, signal) => confirmLead(signal).then(() => store.update(current, edit, signal)),
    updateStatus: (current, status, signal) =>
      confirmLead(signal).then(() => store.updateStatus(current, status, signal)),
    delete: (current, signal) => confirmLead(signal).then(() => store.delete(current, signal)),
    close: () => store.close(),
  };
}
