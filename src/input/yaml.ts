import {
  Composer,
  type CST,
  type ErrorCode,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  type ParsedNode,
  Parser,
  type YAMLError,
  type YAMLMap,
  type Scalar as YAMLScalar,
} from 'yaml';
import { quote } from '../unit/error.ts';
import { INPUT_LIMITS } from './limits.ts';
import { Unreadable } from './problems.ts';
import { asYaml } from './respace.ts';
import { type Field, isNull, type Scalar, type Tree } from './tree.ts';

/** Roughly what a node costs beside its text, so that aliases of empty lists count too. */
const NODE_BYTES = 16;

const CAUSES: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: 'is indented with both tabs and spaces, so its nesting is ambiguous; indent with spaces',
  BLOCK_AS_IMPLICIT_KEY: 'a value holds ": " and needs quotes, or the next line is indented too far',
};

/** What comes along when a manifest is copied from elsewhere. */
const PASTED: readonly (readonly [RegExp, string])[] = [
  [/^```/, 'this is a Markdown fence; remove it'],
  [/^(<{7}|={7}|>{7})/, 'this is left from a merge conflict'],
  [/^ *\/[/*]/, 'JSON has no comments, and those of YAML start with #'],
  [/\u00a0/, 'holds a no-break space; replace it with a plain one'],
];

/** The documents of a YAML or JSON file, but for empty ones. Throws `Unreadable`. */
export function* parseDocuments(text: string): Generator<Tree> {
  const lines = new LineCounter();
  const builder = new TreeBuilder(lines);
  // The library's own check for repeated keys takes quadratic time.
  for (const document of new Composer({ uniqueKeys: false }).compose(boundedTokens(asYaml(text), lines))) {
    const error = document.errors[0] ?? document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
    if (error) throw syntaxError(error, text, lines.linePos(error.pos[0]).line);
    const tree = builder.document(document.contents);
    if (!isNull(tree)) yield tree;
  }
}

function syntaxError({ code, message }: YAMLError, text: string, line: number): Unreadable {
  const written = text.split('\n', line)[line - 1] ?? '';
  const cause = PASTED.find(([sign]) => sign.test(written))?.[1] ?? CAUSES[code] ?? message.slice(0, 200);
  // The line itself stays out of the message, which git sync logs: it may be from `files`.
  return new Unreadable(cause, line);
}

/** Feeds the parser by hand, to stop it before a document outgrows the limits. */
function* boundedTokens(text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  const refuse = (problem: string): Unreadable => new Unreadable(problem, lines.lineStarts.length);
  let count = 0;
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === 'document') count = 0;
      yield token;
    }
    if (parser.stack.length > INPUT_LIMITS.nesting) {
      throw refuse(`is nested deeper than the limit of ${INPUT_LIMITS.nesting} levels`);
    }
    if (++count > INPUT_LIMITS.tokens) {
      throw refuse(`this document is over the limit of ${INPUT_LIMITS.tokens} tokens; split it into several`);
    }
  }
  yield* parser.end();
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
    if (!anchor) {
      throw new Unreadable(`${quote(`*${name}`)} names no earlier anchor; quote text that starts with *`, line);
    }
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
  if (tag && !/^tag:yaml\.org,2002:(str|int|float|bool|null)$/.test(tag)) {
    throw new Unreadable(`the tag ${quote(tag)} is not supported; quote text that starts with !`, line);
  }
  if (/\p{Cs}/u.test(text)) throw new Unreadable('holds half of a Unicode surrogate pair', line);
  const style = value === null ? 'null' : type === 'PLAIN' ? 'plain' : type === 'BLOCK_LITERAL' ? 'literal' : 'quoted';
  return { type: 'scalar', line, text, style };
}
