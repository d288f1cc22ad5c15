import { compileGlob, literalsOf, type Matcher } from '../../unit/glob.ts';
import type { Repulsion } from '../../unit/rules.ts';
import { tally } from './collections.ts';
import { MultiMap } from './multimap.ts';

export interface Glob {
  readonly text: string;
  /** Later globs have higher ones. */
  readonly serial: number;
}

interface Entry extends Glob {
  /** Text that every name which it matches has in it. */
  readonly anchor: string;
  readonly table: Anchors;
  matches: Matcher | undefined;
  holders: number;
}

const NONE: readonly never[] = [];

export function globsOf({ conflicts = NONE, replaces = NONE }: Repulsion): readonly string[] {
  return replaces.length > 0 ? [...conflicts, ...replaces] : conflicts;
}

/** The globs of all Conflicts and Replaces. It finds those that match a name without trying the rest. */
export class GlobIndex {
  readonly #entries = new Map<string, Entry>();
  /** Anchors at the start of a name, and those that may be anywhere in it. */
  readonly #leading = new Anchors();
  readonly #floating = new Anchors();
  #serial = 0;
  /** A placement asks about one name several times in a row. */
  #last: { readonly name: string; readonly globs: readonly Glob[] } | undefined;

  get isEmpty(): boolean {
    return this.#entries.size === 0;
  }

  get latestSerial(): number {
    return this.#serial;
  }

  get(text: string): Glob | undefined {
    return this.#entries.get(text);
  }

  /** A glob stays until it has been deleted as often as added. */
  add(text: string): void {
    (this.#entries.get(text) ?? this.#create(text)).holders++;
  }

  delete(text: string): void {
    const entry = this.#entries.get(text);
    if (!entry || --entry.holders > 0) return;
    this.#entries.delete(text);
    entry.table.delete(entry);
    this.#last = undefined;
  }

  matching(name: string): readonly Glob[] {
    if (this.isEmpty) return NONE;
    if (this.#last?.name === name) return this.#last.globs;
    const globs: Entry[] = [];
    this.#leading.collect(name, 0, globs);
    for (let at = 0; !this.#floating.isEmpty && at < name.length; at++) this.#floating.collect(name, at, globs);
    this.#last = { name, globs };
    return globs;
  }

  /** It takes the anchor that the fewest others have, so that one such as `.service` gathers no crowd. */
  #create(text: string): Entry {
    const [leading = '', ...others] = literalsOf(text);
    const floating = others.filter(Boolean).map((anchor) => ({ anchor, table: this.#floating }));
    const first = { anchor: leading, table: this.#leading };
    const { anchor, table } = (leading ? [first, ...floating] : [...floating, first]).reduce((a, b) =>
      b.table.count(b.anchor) < a.table.count(a.anchor) ? b : a,
    );
    const entry = { text, serial: ++this.#serial, anchor, table, matches: undefined, holders: 0 };
    this.#entries.set(text, entry);
    table.add(entry);
    this.#last = undefined;
    return entry;
  }
}

class Anchors {
  readonly #entries = new MultiMap<Entry>();
  /** How many entries have an anchor of each length. */
  readonly #lengths = new Map<number, number>();

  get isEmpty(): boolean {
    return this.#lengths.size === 0;
  }

  count(anchor: string): number {
    return this.#entries.count(anchor);
  }

  add(entry: Entry): void {
    this.#entries.add(entry.anchor, entry);
    tally(this.#lengths, entry.anchor.length, 1);
  }

  delete(entry: Entry): void {
    this.#entries.delete(entry.anchor, entry);
    tally(this.#lengths, entry.anchor.length, -1);
  }

  /** Adds the globs that match the name and whose anchor begins at this place in it. */
  collect(name: string, at: number, found: Entry[]): void {
    for (const length of this.#lengths.keys()) {
      if (at + length > name.length) continue;
      for (const entry of this.#entries.get(name.slice(at, at + length))) {
        entry.matches ??= compileGlob(entry.text);
        if (entry.matches(name)) found.push(entry);
      }
    }
  }
}
