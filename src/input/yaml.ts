import {
  isAlias,
  isMap,
  isScalar,
  isSeq,
  LineCounter,
  type ParsedNode,
  type YAMLMap,
  type Scalar as YAMLScalar,
} from 'yaml';
import { quote } from '../unit/error.ts';
import { INPUT_LIMITS } from './limits.ts';
import { Unreadable } from './problems.ts';
import { asYaml } from './respace.ts';
import { type Field, isNull, type Scalar, type Tree } from './tree.ts';
import { composeDocuments, UNSUPPORTED_TAG } from './yaml-syntax.ts';

/** Roughly what a node costs beside its text, so that aliases of empty lists count too. */
const NODE_BYTES = 16;

/** The documents of a YAML or JSON file, but for empty ones. Throws `Unreadable`. */
export function* parseDocuments(text: string): Generator<Tree> {
  for (const tree of parseWithPauses(text)) if (tree) yield tree;
}

/** The same, with an `undefined` wherever the caller may pause. */
export function* parseWithPauses(text: string): Generator<Tree | undefined> {
  const lines = new LineCounter();
  const builder = new TreeBuilder(lines);
  for (const node of composeDocuments(asYaml(text), lines)) {
    const tree = node === undefined ? undefined : builder.document(node);
    yield tree && !isNull(tree) ? tree : undefined;
  }
}

/** Resolves aliases and merge keys. An alias shares its anchor's tree, but is charged its full size. */
class TreeBuilder {
  readonly #lines: LineCounter;
  readonly #anchors = new Map<string, { tree: Tree; bytes: number }>();
  #bytes = 0;
  #aliasBytes = 0;

  constructor(lines: LineCounter) {
    this.#lines = lines;
  }

  document(node: ParsedNode | null): Tree {
    this.#anchors.clear();
    return this.#build(node, 1);
  }

  #build(node: ParsedNode | null, parentLine: number): Tree {
    if (!node) return { type: 'scalar', line: parentLine, text: '', style: 'null' };
    const { line } = this.#lines.linePos(node.range[0]);
    if (isAlias(node)) return this.#alias(node.source, line);
    const before = this.#bytes;
    this.#bytes += NODE_BYTES + (isScalar(node) ? node.source.length : 0);
    const tree: Tree = isMap(node)
      ? { type: 'map', line, fields: this.#fields(node, line) }
      : isSeq(node)
        ? { type: 'list', line, items: node.items.map((item) => this.#build(item, line)) }
        : scalar(node, line);
    if (node.anchor) this.#anchors.set(node.anchor, { tree, bytes: this.#bytes - before });
    return tree;
  }

  #alias(name: string, line: number): Tree {
    const anchor = this.#anchors.get(name);
    if (!anchor) throw new Unreadable('an alias names no earlier anchor; quote text that starts with *', line);
    this.#bytes += anchor.bytes;
    this.#aliasBytes += anchor.bytes;
    if (this.#aliasBytes > INPUT_LIMITS.aliasBytes) {
      throw new Unreadable(`aliases expand to more than the limit of ${INPUT_LIMITS.aliasBytes} bytes`, line);
    }
    return anchor.tree;
  }

  #fields(node: YAMLMap.Parsed, line: number): Map<string, Field> {
    const fields = new Map<string, Field>();
    const merged: Tree[] = [];
    for (const pair of node.items) {
      const key = this.#build(pair.key, line);
      if (key.type !== 'scalar') throw new Unreadable('a key must be text; is this a template to fill in?', key.line);
      const value = this.#build(pair.value, key.line);
      const earlier = fields.get(key.text);
      if (earlier) throw new Unreadable(`${quote(key.text)} is already set on line ${earlier.line}`, key.line);
      if (key.text === '<<' && key.style === 'plain') merged.push(value);
      else fields.set(key.text, { line: key.line, value });
    }
    for (const source of merged.flatMap((each) => (each.type === 'list' ? each.items : [each]))) {
      if (source.type !== 'map') throw new Unreadable('<< merges only maps', source.line);
      for (const [key, field] of source.fields) if (!fields.has(key)) fields.set(key, field);
    }
    return fields;
  }
}

function scalar(node: YAMLScalar.Parsed, line: number): Scalar {
  const { source: text, type, tag, value } = node;
  if (tag && !/^tag:yaml\.org,2002:(str|int|float|bool|null)$/.test(tag)) throw new Unreadable(UNSUPPORTED_TAG, line);
  if (/\p{Cs}/u.test(text)) throw new Unreadable('holds half of a Unicode surrogate pair', line);
  const style = value === null ? 'null' : type === 'PLAIN' ? 'plain' : type === 'BLOCK_LITERAL' ? 'literal' : 'quoted';
  return { type: 'scalar', line, text, style };
}
