import type { CST } from 'yaml';
import { INPUT_LIMITS } from './limits.ts';
import { Unreadable } from './problems.ts';
import { Scanner, type TokenType } from './yaml-scanner.ts';

/** What comes along when a manifest is copied from elsewhere. */
const PASTED: readonly (readonly [RegExp, string])[] = [
  [/^```/, 'this is a Markdown fence; remove it'],
  [/^(<{7}|={7}|>{7})/, 'this is left from a merge conflict'],
  [/^ *\/[/*]/, 'JSON has no comments, and those of YAML start with #'],
  [/\u00a0/, 'holds a no-break space; replace it with a plain one'],
];

/** A cursor over the tokens, which steps over spaces, comments and line breaks. Its fields are the current token's. */
export class Tokens {
  type: TokenType = 'end';
  source = '';
  offset = 0;
  line = 1;
  /** Where the token before ends. */
  previousLine = 1;
  /** The spaces that its line starts with, and any `- `, `? ` or `: ` among them. */
  indent = 0;
  startsLine = true;
  /** The white space just before it on its line. */
  space = '';
  readonly #text: string;
  readonly #scanner: Scanner;
  #inIndent = true;
  #count = 0;

  constructor(text: string) {
    this.#text = text;
    this.#scanner = new Scanner(text);
    this.next();
  }

  is(type: TokenType): boolean {
    return this.type === type;
  }

  /** Steps over the token if it has this type. */
  take(type: TokenType): boolean {
    if (this.type !== type) return false;
    this.next();
    return true;
  }

  next(): void {
    this.#leave();
    this.previousLine = this.line;
    for (this.#read(); ; this.#read()) {
      const { type, source } = this;
      if (type === 'space') {
        if (this.#inIndent && source[0] === ' ') this.indent += source.length;
        this.space = source;
      } else if (type === 'newline') {
        this.line++;
        this.#startLine();
      } else if (type === 'comment') {
        if (!this.space && !this.startsLine)
          this.fail('Comments must be separated from other tokens by white space characters');
      } else return;
    }
  }

  /** The lines under the current token, which is a `|` or `>`. They become the current token. */
  blockScalar(indent: number): CST.BlockScalar {
    const { offset } = this;
    const props: CST.Token[] = [];
    for (; !this.is('block-scalar') && !this.is('end'); this.#read()) {
      const { type, source } = this;
      if (type !== 'block-scalar-header' && type !== 'space' && type !== 'comment' && type !== 'newline')
        this.fail('Block scalar header includes extra characters');
      if (type === 'newline') this.line++;
      props.push({ type, offset: this.offset, indent, source });
    }
    return { type: 'block-scalar', offset, indent, props, source: this.source };
  }

  /** The limit on tokens counts from here. */
  startDocument(): void {
    this.#count = 0;
  }

  /** What was written stays out of the message, which daemons log: it may be from `files`, or a password. */
  fail(cause: string, line = this.line): never {
    let start = 0;
    for (let passed = 1; passed < line; passed++) start = this.#text.indexOf('\n', start) + 1;
    const [written = ''] = this.#text.slice(start).split('\n', 1);
    // The library appends the offending text after a colon.
    const plain = cause.replace(/(?<=\w): .*/s, '').slice(0, 200);
    throw new Unreadable(PASTED.find(([sign]) => sign.test(written))?.[1] ?? plain, line);
  }

  failAt(offset: number, cause: string): never {
    this.fail(cause, 1 + lineBreaks(this.#text.slice(0, offset)));
  }

  check(amount: number, limit: number, what: string): void {
    if (amount > limit) throw new Unreadable(`is over the limit of ${limit} ${what}`, this.line);
  }

  #leave(): void {
    const { type, source } = this;
    if (type === 'end') return;
    if (source.length > 1 || type === 'block-scalar') this.line += lineBreaks(source);
    if (type === 'block-scalar') {
      this.#startLine();
      return;
    }
    this.#inIndent &&= type === 'seq-item-ind' || type === 'explicit-key-ind' || type === 'map-value-ind';
    if (this.#inIndent) this.indent++;
    this.startsLine = false;
    this.space = '';
  }

  #startLine(): void {
    this.indent = 0;
    this.startsLine = this.#inIndent = true;
    this.space = '';
  }

  #read(): void {
    this.offset = this.#scanner.end;
    const type = this.#scanner.next();
    this.type = type;
    this.source = this.#text.slice(this.offset, this.#scanner.end);
    // A word counts twice, as it does for the library, by which the limit was set.
    this.#count += type === 'scalar' || type === 'block-scalar' ? 2 : type === 'end' ? 0 : 1;
    this.check(this.source.length, INPUT_LIMITS.valueLength, 'characters in one value');
    this.check(this.#count, INPUT_LIMITS.tokens, 'tokens in one document; split it into several');
  }
}

function lineBreaks(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++;
  return count;
}
