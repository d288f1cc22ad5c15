/** A hold is a transient unit that takes long to start, and is ordered before the units that it holds. */
import { randomBytes } from 'node:crypto';
import { sha256 } from '../crd/json.ts';
import { RESERVED_PREFIX } from '../unit/compile.ts';
import { HOLD_MS } from './systemd.ts';
import { execStart, type Properties, UNOBTRUSIVE } from './transient.ts';

export function holdsOf(holder: string): string {
  return `${RESERVED_PREFIX}hold-${sha256(holder).slice(0, 12)}-*.service`;
}

export function newHold(holder: string, names: readonly string[]): { name: string; properties: Properties } {
  return {
    name: holdsOf(holder).replace('*', randomBytes(4).toString('hex')),
    properties: {
      ...UNOBTRUSIVE,
      ...execStart(['/bin/sh', '-c', `exec sleep ${HOLD_MS / 1000}`]),
      Description: ['s', `Flotilla changes ${holder}`],
      Type: ['s', 'oneshot'],
      SuccessExitStatus: ['(aiai)', [[], [15]]],
      Before: ['as', names],
    },
  };
}
