import { quote } from '../unit/error.ts';
import { INPUT_LIMITS } from './limits.ts';
import { Unreadable } from './problems.ts';
import type { Field, Mapping, Tree } from './tree.ts';

/** Roughly what a node costs beside its text, so that aliases of empty lists count too. */
const NODE_BYTES = 16;
const NO_FIELDS: Mapping['fields'] = new Map();

/** An alias shares its anchor's tree, but is charged its full size. */
export class Anchors {
  readonly #anchors = new Map<string, { tree: Tree; bytes: number }>();
  /** The size of all nodes so far. */
  bytes = 0;
  #aliasBytes = 0;

  startDocument(): void {
    if (this.#anchors.size > 0) this.#anchors.clear();
  }

  counted(tree: Tree): Tree {
    this.bytes += NODE_BYTES + (tree.type === 'scalar' ? tree.text.length : 0);
    return tree;
  }

  /** `before` is what `bytes` was when the node began. */
  define(name: string, tree: Tree, before: number): void {
    this.#anchors.set(name, { tree, bytes: this.bytes - before });
  }

  resolve(name: string, line: number): Tree {
    const anchor = this.#anchors.get(name);
    if (!anchor) throw new Unreadable('an alias names no earlier anchor; quote text that starts with *', line);
    this.bytes += anchor.bytes;
    this.#aliasBytes += anchor.bytes;
    if (this.#aliasBytes > INPUT_LIMITS.aliasBytes) {
      throw new Unreadable(`aliases expand to more than the limit of ${INPUT_LIMITS.aliasBytes} bytes`, line);
    }
    return anchor.tree;
  }
}

/** Gathers the pairs of one map, and resolves its merge keys. */
export class MapBuilder {
  readonly #fields = new Map<string, Field>();
  readonly #merged: Tree[] = [];

  add(key: Tree, value: Tree): void {
    if (key.type !== 'scalar') throw new Unreadable('a key must be text; is this a template to fill in?', key.line);
    const earlier = this.#fields.get(key.text);
    if (earlier) throw new Unreadable(`${quote(key.text)} is already set on line ${earlier.line}`, key.line);
    if (key.text === '<<' && key.style === 'plain') this.#merged.push(value);
    else this.#fields.set(key.text, { line: key.line, value });
  }

  build(line: number): Mapping {
    const fields = this.#fields;
    for (const merged of this.#merged) {
      for (const source of merged.type === 'list' ? merged.items : [merged]) {
        if (source.type !== 'map') throw new Unreadable('<< merges only maps', source.line);
        for (const [key, field] of source.fields) if (!fields.has(key)) fields.set(key, field);
      }
    }
    return { type: 'map', line, fields: fields.size > 0 ? fields : NO_FIELDS };
  }
}
