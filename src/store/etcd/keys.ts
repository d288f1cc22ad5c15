import { pluralOf } from '../../crd/kinds.ts';
import type { KindName } from '../../crd/resource.ts';
import type { Address } from '../records.ts';
import type { Selector } from '../store.ts';

export interface KeyRange {
  readonly key: Buffer;
  readonly range_end?: Buffer;
}

/**
 * The stored layout, which is frozen:
 *
 *     PREFIX/identity                   the store's ID and format, and after a migration the offset of its versions
 *     PREFIX/units/NAME                 and likewise every other kind, but for
 *     PREFIX/assignments/MACHINE/NAME   so that an agent watches one range
 *     PREFIX/assignment-names/NAME      holds MACHINE, and keeps a name from being used on two machines
 */
export class Keys {
  readonly identity: Buffer;
  /** Never written. */
  readonly unused: Buffer;
  readonly everything: KeyRange;
  readonly guards: KeyRange;
  readonly #prefix: string;

  constructor(prefix: string) {
    this.#prefix = prefix;
    this.identity = Buffer.from(`${prefix}/identity`);
    this.unused = Buffer.from(`${prefix}/unused`);
    this.everything = under(`${prefix}/`);
    this.guards = under(`${prefix}/assignment-names/`);
  }

  object({ kind, name, machine }: Address): Buffer {
    return Buffer.from(this.#folder(kind) + (kind === 'Assignment' ? `${machine}/${name}` : name));
  }

  guard(assignment: string): Buffer {
    return Buffer.from(`${this.#prefix}/assignment-names/${assignment}`);
  }

  range(kind: KindName, { machine }: Selector): KeyRange {
    if (machine === undefined) return under(this.#folder(kind));
    if (kind === 'Assignment') return under(`${this.#folder(kind)}${machine}/`);
    return { key: kind === 'Machine' ? this.object({ kind, name: machine, machine }) : this.unused };
  }

  /** The address of a key from `range(kind)`, unless it is somebody else's. */
  address(kind: KindName, key: Buffer): Address | undefined {
    const [first, second, extra] = key.toString().slice(this.#folder(kind).length).split('/');
    if (!first || extra !== undefined) return undefined;
    if (kind === 'Assignment') return second ? { kind, name: second, machine: first } : undefined;
    return second === undefined ? addressByName(kind, first) : undefined;
  }

  #folder(kind: KindName): string {
    return `${this.#prefix}/${pluralOf(kind)}/`;
  }
}

/** For every kind but Assignment, whose machine only its guard tells. */
export function addressByName(kind: KindName, name: string): Address {
  return { kind, name, machine: kind === 'Machine' ? name : undefined };
}

function under(folder: string): KeyRange {
  // "0" follows "/".
  return { key: Buffer.from(folder), range_end: Buffer.from(`${folder.slice(0, -1)}0`) };
}
