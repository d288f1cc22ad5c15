import type { IKeyValue, IRangeRequest, IRangeResponse } from 'etcd3/lib/rpc.js';
import { isOutOfSpace } from './errors.ts';
import type { Member } from './member.ts';

/** Ranges as of one revision, in the order in which they were asked for. */
export interface Reading {
  readonly revision: string;
  readonly ranges: readonly (IRangeResponse | undefined)[];
}

export type Ranges = readonly [IRangeRequest, ...IRangeRequest[]];

export function firstKey({ ranges }: Reading, index = 0): IKeyValue | undefined {
  return ranges[index]?.kvs[0];
}

/** Several ranges share a transaction. Older releases of etcd refuse any while over their quota, but not plain reads. */
export async function readRanges(member: Member, ranges: Ranges, deadline: number): Promise<Reading> {
  const [first, ...rest] = ranges;
  if (rest.length > 0) {
    try {
      const success = ranges.map((request_range) => ({ request_range }));
      const { header, responses } = await member.txn({ success }, deadline);
      return { revision: header.revision, ranges: responses.map(({ response_range }) => response_range) };
    } catch (error) {
      if (!isOutOfSpace(error)) throw error;
    }
  }
  const head = await member.range(first, deadline);
  const { revision } = head.header;
  const others = await Promise.all(rest.map((range) => member.range({ ...range, revision }, deadline)));
  return { revision, ranges: [head, ...others] };
}
