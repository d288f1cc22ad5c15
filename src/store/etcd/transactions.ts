/** Each write as an etcd transaction of its own, and what its answer means. */
import type { ICompare, IKeyValue, IRequestOp, ITxnRequest, ITxnResponse } from 'etcd3/lib/rpc.js';
import type { Write } from '../group-commit.ts';
import { recordPrefix } from '../records.ts';
import type { Keys } from './keys.ts';

function reading(...keys: Buffer[]): IRequestOp[] {
  return keys.map((key) => ({ request_range: { key } }));
}

/** The key that the operation at `index` read, if it exists. */
export function found(response: ITxnResponse, index = 0): IKeyValue | undefined {
  return response.responses[index]?.response_range.kvs[0];
}

/** An absent key is at revision 0. */
export function isAt(key: Buffer, revision: string): ICompare {
  return { key, target: 'Mod', result: 'Equal', mod_revision: revision };
}

/** Reads the object if it fails, and then an Assignment's guard. */
export function transactionFor(keys: Keys, write: Write): ITxnRequest {
  const { address, expected } = write;
  const key = keys.object(address);
  const success = effects(keys, write);
  if (expected) {
    // After a wipe or a restore, another object can have the same name and revision.
    const compare = [isAt(key, expected.resourceVersion), ...startsWith(key, recordPrefix(expected.uid))];
    return { compare, success, failure: reading(key) };
  }
  const claimed = address.kind === 'Assignment' ? [key, keys.guard(address.name)] : [key];
  return { compare: claimed.map((each) => isAt(each, '0')), success, failure: reading(...claimed) };
}

export function effects(keys: Keys, { address, expected, text }: Write): IRequestOp[] {
  const key = keys.object(address);
  const guards = address.kind === 'Assignment' ? [keys.guard(address.name)] : [];
  if (text === undefined) return [key, ...guards].map((each) => ({ request_delete_range: { key: each } }));
  const claims = expected ? [] : guards.map((guard) => put(guard, address.machine ?? ''));
  return [put(key, text), ...claims];
}

/** Nested transactions succeed or fail one by one, and are stored together at one revision. */
export function together(keys: Keys, writes: readonly Write[]): ITxnRequest {
  const puts = writes.some(({ text }) => text !== undefined);
  return {
    success: writes.map((write) => ({ request_txn: transactionFor(keys, write) })),
    // Never run. etcd checks its quota and its alarm, and 3.4 its permissions, only against the top level.
    failure: [puts ? put(keys.unused, '') : { request_delete_range: { key: keys.unused } }],
  };
}

export function put(key: Buffer, text: string): IRequestOp {
  return { request_put: { key, value: Buffer.from(text) } };
}

function startsWith(key: Buffer, prefix: string): ICompare[] {
  // What follows the prefix in a record is a comma or a brace, both of which sort before "~".
  return [
    { key, target: 'Value', result: 'Greater', value: Buffer.from(prefix) },
    { key, target: 'Value', result: 'Less', value: Buffer.from(`${prefix}~`) },
  ];
}
