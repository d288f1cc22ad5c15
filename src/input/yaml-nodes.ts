import { INPUT_LIMITS } from './limits.ts';
import type { Tree } from './tree.ts';
import { Anchors, MapBuilder } from './yaml-anchors.ts';
import { readScalar } from './yaml-scalars.ts';
import { Tags } from './yaml-tags.ts';
import type { Tokens } from './yaml-tokens.ts';

/** The anchor and the tag before a node. */
export interface Properties {
  readonly anchor?: string;
  readonly tag?: { readonly name: string; readonly line: number };
}

/** Reads the nodes whose extent does not depend on indentation: scalars, aliases, and collections in brackets. */
export class NodeReader {
  readonly anchors = new Anchors();
  readonly tags: Tags;
  readonly #tokens: Tokens;
  #depth = 0;

  constructor(tokens: Tokens) {
    this.#tokens = tokens;
    this.tags = new Tags(tokens);
  }

  /** Those on the current line, added to `earlier`. */
  properties(earlier?: Properties): Properties | undefined {
    const tokens = this.#tokens;
    let found = earlier;
    while (tokens.is('anchor') || tokens.is('tag')) {
      const { type, source, line } = tokens;
      if (source === '&') tokens.fail('Anchor cannot be an empty string');
      found = this.join(found, type === 'tag' ? { tag: { name: source, line } } : { anchor: source.slice(1) });
      tokens.next();
      if (tokens.startsLine) break;
      if (!tokens.space && !/^[,[\]{}]?$/.test(tokens.source))
        tokens.fail('Tags and anchors must be separated from the next token by white space');
    }
    return found;
  }

  join(first: Properties | undefined, second: Properties | undefined): Properties | undefined {
    if (!first || !second) return first ?? second;
    if (first.anchor && second.anchor) this.#tokens.fail('A node can have at most one anchor');
    if (first.tag && second.tag) this.#tokens.fail('A node can have at most one tag');
    return { ...first, ...second };
  }

  /** `before` is the anchors' count of bytes when the node began. */
  finish(written: Tree, properties: Properties | undefined, before: number): Tree {
    if (!properties) return written;
    const { anchor, tag } = properties;
    const tree = tag ? this.tags.apply(tag.name, tag.line, written) : written;
    if (anchor) this.anchors.define(anchor, tree, before);
    return tree;
  }

  /** A node without its properties. It is empty if none starts at the cursor. */
  content(indent: number, properties: Properties | undefined): Tree {
    const tokens = this.#tokens;
    const { type, source, line } = tokens;
    if (type === 'flow-map-start' || type === 'flow-seq-start') return this.#collection(type === 'flow-map-start');
    if (type !== 'alias') return this.anchors.counted(readScalar(tokens, indent) ?? nothing(line));
    if (properties) tokens.fail('An alias node must not specify any properties');
    if (source === '*') tokens.fail('Alias cannot be an empty string');
    tokens.next();
    return this.anchors.resolve(source.slice(1), line);
  }

  empty(properties?: Properties): Tree {
    const before = this.anchors.bytes;
    return this.finish(this.anchors.counted(nothing(this.#tokens.previousLine)), properties, before);
  }

  /** Call at the start of a collection, and `leave` at its end. */
  enter(): void {
    this.#tokens.check(++this.#depth, INPUT_LIMITS.nesting, 'levels of nesting');
  }

  leave(collection: Tree): Tree {
    this.#depth--;
    return this.anchors.counted(collection);
  }

  #collection(isMap: boolean): Tree {
    const tokens = this.#tokens;
    const { line } = tokens;
    const end = isMap ? 'flow-map-end' : 'flow-seq-end';
    const name = isMap ? 'flow map' : 'flow sequence';
    const map = isMap ? new MapBuilder() : undefined;
    const items: Tree[] = [];
    this.enter();
    tokens.next();
    while (!tokens.take(end)) {
      if (tokens.is('comma')) tokens.fail(`Unexpected , in ${name}`);
      const start = tokens.line;
      const explicit = tokens.take('explicit-key-ind');
      const key = this.#item();
      const colonLine = tokens.line;
      const paired = tokens.take('map-value-ind');
      if (map || explicit || paired) {
        if (!map && !explicit && colonLine > start)
          tokens.fail('Implicit keys of flow sequence pairs need to be on a single line', start);
        const pairs = map ?? new MapBuilder();
        const value = paired ? this.#item() : nothing(key.line);
        if (!tokens.is('comma') && !tokens.is(end)) this.#failIn(name, isMap && !paired ? ', or :' : ',');
        pairs.add(key, value);
        if (!map) items.push(this.anchors.counted(pairs.build(key.line)));
      } else items.push(key);
      if (!tokens.take('comma') && !tokens.is(end)) this.#failIn(name, ',');
    }
    // The copy has no room to grow, which is most of a short list's memory.
    return this.leave(map?.build(line) ?? { type: 'list', line, items: items.slice() });
  }

  #item(): Tree {
    const tokens = this.#tokens;
    const before = this.anchors.bytes;
    let properties: Properties | undefined;
    while (tokens.is('anchor') || tokens.is('tag')) properties = this.properties(properties);
    if (tokens.is('comma') || tokens.is('flow-map-end') || tokens.is('flow-seq-end')) return this.empty(properties);
    return this.finish(this.content(0, properties), properties, before);
  }

  #failIn(name: string, missing: string): never {
    const tokens: Tokens = this.#tokens;
    if (tokens.is('seq-item-ind') || tokens.is('map-value-ind'))
      tokens.fail('Block collections are not allowed within flow collections');
    if (!/^(end|doc-.*|flow-.*-end)$/.test(tokens.type)) tokens.fail(`Missing ${missing} between ${name} items`);
    const demand = this.#depth > 1 ? 'in block collection must be sufficiently indented and' : 'must';
    tokens.fail(`F${name.slice(1)} ${demand} end with a ${name === 'flow map' ? '}' : ']'}`);
  }
}

function nothing(line: number): Tree {
  return { type: 'scalar', line, text: '', style: 'null' };
}
