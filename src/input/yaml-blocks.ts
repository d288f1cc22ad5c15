import type { Tree } from './tree.ts';
import { MapBuilder } from './yaml-anchors.ts';
import type { NodeReader, Properties } from './yaml-nodes.ts';
import type { Tokens } from './yaml-tokens.ts';

const TABS = 'is indented with both tabs and spaces, so its nesting is ambiguous; indent with spaces';
const MAX_KEY_LENGTH = 1024;

/** What a node follows: `---`, `- `, `key:`, or the `?` or `:` of an explicit pair. */
type Place = 'document' | 'item' | 'value' | 'explicit';

/** Reads the maps and lists that are nested by indentation. */
export class BlockReader {
  readonly #tokens: Tokens;
  readonly #nodes: NodeReader;

  constructor(tokens: Tokens, nodes: NodeReader) {
    this.#tokens = tokens;
    this.#nodes = nodes;
  }

  document(): Tree {
    const tree = this.#node(-1, 'document');
    if (!this.#atEnd()) this.#fail(`Unexpected ${this.#tokens.type} at node end`);
    return tree;
  }

  /** `parent` is the indent of the collection around it. */
  #node(parent: number, place: Place): Tree {
    const tokens = this.#tokens;
    const nodes = this.#nodes;
    const before = nodes.anchors.bytes;
    // Properties on the line of a map's first key are that key's, and those above it are the map's.
    let above: Properties | undefined;
    while (this.#isInside(parent, place)) {
      const { indent, line, offset, startsLine, space } = tokens;
      const inline = nodes.properties();
      if (inline && (tokens.startsLine || this.#atEnd())) {
        above = nodes.join(above, inline);
        continue;
      }
      const { type } = tokens;
      const isList = type === 'seq-item-ind';
      let key: Tree | undefined;
      if (!isList && type !== 'explicit-key-ind') {
        const content = nodes.content(Math.max(parent, 0), inline);
        if (!tokens.is('map-value-ind') || (tokens.startsLine && type !== 'map-value-ind')) {
          if (above && type === 'alias') tokens.fail('An alias node must not specify any properties', line);
          return nodes.finish(content, nodes.join(above, inline), before);
        }
        key = nodes.finish(content, inline, before);
      } else if (inline) tokens.fail(`Anchors and tags must not be on the line of a ${tokens.source}, before it`);
      if (!startsLine && place === 'document')
        tokens.fail('Block collection cannot start on same line with directives-end marker', line);
      if (!startsLine && place === 'value') {
        if (isList) tokens.fail('Unexpected block-seq-ind on same line with key');
        tokens.fail('a value holds ": " and needs quotes, or the next line is indented too far', line);
      }
      if (space.includes('\t')) tokens.fail(TABS, line);
      if (key) this.#checkKey(line, offset);
      nodes.enter();
      return nodes.finish(nodes.leave(isList ? this.#list(indent) : this.#map(indent, key)), above, before);
    }
    return nodes.empty(above);
  }

  #list(indent: number): Tree {
    const tokens = this.#tokens;
    const { line } = tokens;
    const items: Tree[] = [];
    do {
      tokens.next();
      items.push(this.#node(indent, 'item'));
    } while (this.#continues(indent, 'sequence') && tokens.is('seq-item-ind'));
    return { type: 'list', line, items: items.slice() };
  }

  /** Its first key has been read, unless that follows a `?`. */
  #map(indent: number, first: Tree | undefined): Tree {
    const tokens = this.#tokens;
    const { line } = tokens;
    const map = new MapBuilder();
    let key = first;
    do {
      if (!key && tokens.take('explicit-key-ind')) {
        key = this.#node(indent, 'explicit');
        const paired = tokens.indent === indent && tokens.startsLine && tokens.take('map-value-ind');
        map.add(key, paired ? this.#node(indent, 'explicit') : this.#nodes.empty());
      } else {
        key ??= this.#key(indent);
        tokens.next();
        map.add(key, this.#node(indent, 'value'));
      }
      key = undefined;
    } while (this.#continues(indent, 'mapping'));
    return map.build(line);
  }

  #key(indent: number): Tree {
    const tokens = this.#tokens;
    const nodes = this.#nodes;
    const { line, offset } = tokens;
    const before = nodes.anchors.bytes;
    if (tokens.is('seq-item-ind')) tokens.fail('A block sequence may not be used as an implicit map key');
    const properties = nodes.properties();
    const key = nodes.finish(nodes.content(indent, properties), properties, before);
    if (!tokens.is('map-value-ind')) tokens.fail('Implicit map keys need to be followed by map values', line);
    this.#checkKey(line, offset);
    return key;
  }

  /** The cursor is at the colon of the key that starts here. */
  #checkKey(line: number, offset: number): void {
    const tokens = this.#tokens;
    if (tokens.line > line) tokens.fail('Implicit keys need to be on a single line', line);
    if (tokens.offset - offset > MAX_KEY_LENGTH)
      tokens.fail(`The : indicator must be at most ${MAX_KEY_LENGTH} chars after the start of a key`, line);
  }

  /** After an entry: whether the next line is at the same level. */
  #continues(indent: number, what: 'mapping' | 'sequence'): boolean {
    const tokens = this.#tokens;
    if (this.#atEnd()) return false;
    if (!tokens.startsLine) this.#fail(`Unexpected ${tokens.type} at node end`);
    if (tokens.space.includes('\t')) tokens.fail(TABS);
    if (tokens.indent > indent) tokens.fail(`All ${what} items must start at the same column`);
    return tokens.indent === indent;
  }

  #isInside(parent: number, place: Place): boolean {
    const { startsLine, indent, type } = this.#tokens;
    if (this.#atEnd()) return false;
    // A map's list may be level with the map's keys.
    return !startsLine || indent > parent || (indent === parent && type === 'seq-item-ind' && place !== 'item');
  }

  #atEnd(): boolean {
    const { type } = this.#tokens;
    return type === 'end' || type === 'doc-start' || type === 'doc-end';
  }

  #fail(cause: string): never {
    const { type, startsLine, space } = this.#tokens;
    const stray = type === 'flow-map-end' || type === 'flow-seq-end';
    if (stray) this.#tokens.fail(`Unexpected ${type} token in YAML document`);
    return this.#tokens.fail(startsLine && space.includes('\t') ? TABS : cause);
  }
}
