import { status } from '@grpc/grpc-js';
import { messageOf } from '../../crd/errors.ts';
import { isRecord } from '../../crd/json.ts';
import { isStoreError, StoreError, type StoreErrorCode } from '../store.ts';

const CODES: readonly (readonly [RegExp, StoreErrorCode])[] = [
  [/permission denied|authentication (failed|is not enabled)|user name is empty|invalid auth token/, 'Denied'],
  [/required revision (has been compacted|is a future revision)/, 'Expired'],
  [/request is too large/, 'Invalid'],
];

/** Names the store and the cause. What is not known to be a refusal is `Unavailable`: its outcome is unknown. */
export function explain(store: string, error: unknown): StoreError {
  if (isStoreError(error)) return error;
  const reason = reasonOf(error);
  const code = CODES.find(([pattern]) => pattern.test(reason))?.[1] ?? 'Unavailable';
  return new StoreError(code, `cannot use ${store}: ${reason}`, { cause: error });
}

/** Takes gRPC's error, or what `explain` made of it. */
export function isOutOfSpace(error: unknown): boolean {
  return messageOf(error).includes('database space exceeded');
}

function reasonOf(error: unknown): string {
  if (!isRecord(error) || typeof error.details !== 'string') return messageOf(error);
  if (error.code === status.DEADLINE_EXCEEDED) return 'no answer in time';
  if (isOutOfSpace(error)) {
    return 'etcd is out of space (database space exceeded): compact and defragment it, then disarm its NOSPACE alarm';
  }
  return error.details
    .replace(/^No connection established\. Last error: (Error: )?/, '')
    .replace(/\.? Resolution note:.*$/s, '')
    .replace('user name is empty', '$& (set --etcd-username)')
    .trim();
}
