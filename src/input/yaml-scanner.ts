import type { CST } from 'yaml';

export type TokenType = CST.TokenType | 'block-scalar' | 'end';

/** Where the next token is: at the start of a line, in its indent, in the rest of it, after a `|`, or below one. */
type Mode = 'line' | 'indent' | 'rest' | 'header' | 'block-scalar';

const INDICATORS = { '-': 'seq-item-ind', '?': 'explicit-key-ind', ':': 'map-value-ind' } as const;

// No pattern repeats a group, since that takes stack in proportion to the match.
const SPACES = / */y;
const BLANKS = /[ \t]*/y;
const WHITE_SPACE = /[ \t\n]*/y;
const EMPTY_LINES = /[ \n]*/y;
const REST_OF_LINE = /[^\n]*/y;
const DIRECTIVE = /[^\n]*?(?=[ \t]#|\n|$)/y;
const NAME = /[^ \t\n,[\]{}]*/y;
const TAG = /!<[^ \t\n>]*>?|![\w\-#;/?:@&=+$.!~*'()%]*/y;
const HEADER = /[^ \t\n#]*/y;
const MARKER = /(?:---|\.\.\.)(?![^ \t\n])/y;

/**
 * Cuts YAML into tokens, where the library's `Lexer` does. That one passes each token through six generators, which
 * takes up to 3 s for a file at the size limit. Lines must end in line feeds.
 */
export class Scanner {
  /** Where the latest token ends. */
  end = 0;
  readonly #text: string;
  #mode: Mode = 'line';
  #beforeDocument = true;
  /** Of this line, with any `- `, `? ` or `: `. */
  #indent = 0;
  /** The least indent by which a line continues the current value. */
  #inner = 0;
  #brackets = 0;
  /** After a quote or a bracket, a colon needs no space, as in JSON. */
  #afterJson = false;
  #header = '';

  constructor(text: string) {
    this.#text = text;
  }

  next(): TokenType {
    const at = this.end;
    if (this.#mode === 'block-scalar') return this.#to(this.#blockScalarEnd(at), 'block-scalar', 'line');
    const char = this.#text[at];
    if (char === undefined) return 'end';
    if (this.#mode === 'line') return this.#lineStart(at, char);
    if (char === '\n') return this.#to(at + 1, 'newline', this.#mode === 'header' ? 'block-scalar' : 'line');
    if (char === ' ' || char === '\t') {
      this.end = isBlank(this.#text[at + 1]) ? this.#skip(BLANKS, at) : at + 1;
      if (this.#mode === 'indent') this.#indent += this.end - at;
      return 'space';
    }
    if (char === '#' || this.#mode === 'header')
      return this.#to(this.#skip(REST_OF_LINE, at), char === '#' ? 'comment' : 'scalar', this.#mode);
    this.#beforeDocument = false;
    return this.#content(at, char);
  }

  #lineStart(at: number, char: string): TokenType {
    const text = this.#text;
    if (char === '%' && this.#beforeDocument) return this.#to(this.#skip(DIRECTIVE, at), 'directive-line');
    if (this.#isMarker(at)) {
      this.#indent = this.#inner = 0;
      this.#beforeDocument = char === '.';
      return this.#to(at + 3, char === '.' ? 'doc-end' : 'doc-start');
    }
    const start = char === ' ' ? this.#skip(SPACES, at) : at;
    this.#indent = start - at;
    if (this.#brackets > 0) {
      if (this.#indent < this.#inner && this.#leavesBrackets(start)) return 'flow-error-end';
    } else if (!isBlank(text[start + 1])) this.#inner = Math.min(this.#inner, this.#indent);
    this.#to(start, 'space', this.#brackets > 0 || text[start] === '\t' ? 'rest' : 'indent');
    return start > at ? 'space' : this.next();
  }

  /** For a line that is indented too little. The last bracket may be level with its key. */
  #leavesBrackets(start: number): boolean {
    const char = this.#text[this.#skip(BLANKS, start)];
    const isLast = (char === ']' || char === '}') && this.#brackets === 1 && this.#indent === this.#inner - 1;
    return !isLast && char !== '\n' && char !== '#';
  }

  #content(at: number, char: string): TokenType {
    const inBrackets = this.#brackets > 0;
    const afterJson = this.#afterJson;
    this.#afterJson = false;
    switch (char) {
      case '-':
      case '?':
      case ':':
        if (!this.#endsWord(at + 1) && !(char === ':' && afterJson && inBrackets)) break;
        if (!inBrackets) this.#inner = this.#indent + 1;
        if (this.#mode === 'indent') this.#indent++;
        return this.#to(at + 1, INDICATORS[char], this.#mode);
      case '[':
      case '{':
        this.#brackets++;
        return this.#to(at + 1, char === '[' ? 'flow-seq-start' : 'flow-map-start');
      case ']':
      case '}':
        if (inBrackets) this.#brackets--;
        this.#afterJson = true;
        return this.#to(at + 1, char === ']' ? 'flow-seq-end' : 'flow-map-end');
      case ',':
        if (!inBrackets) break;
        return this.#to(at + 1, 'comma');
      case '"':
      case "'":
        this.#afterJson = true;
        return this.#to(this.#quotedEnd(at, char), char === '"' ? 'double-quoted-scalar' : 'single-quoted-scalar');
      case '&':
      case '*':
        return this.#to(this.#skip(NAME, at), char === '&' ? 'anchor' : 'alias');
      case '!':
        return this.#to(this.#skip(TAG, at), 'tag');
      case '|':
      case '>':
        if (inBrackets) break;
        this.#header = this.#text.slice(at, this.#skip(HEADER, at));
        return this.#to(at + this.#header.length, 'block-scalar-header', 'header');
    }
    return this.#to(this.#plainEnd(at), 'scalar');
  }

  #plainEnd(start: number): number {
    const text = this.#text;
    let end = start + 1;
    for (let at = end; at < text.length; at++) {
      const char = text[at];
      if (isBlank(char)) {
        if (text[at + 1] === '#' || (char === '\n' && !this.#continues(at + 1))) break;
      } else if (char === ':' ? this.#endsWord(at + 1) : this.#brackets > 0 && isPunctuation(char)) break;
      else end = at + 1;
    }
    return end;
  }

  /** Without its closing quote, it takes in the line feed of the last line that may belong to it. */
  #quotedEnd(start: number, quote: string): number {
    const text = this.#text;
    for (let at = start + 1; at < text.length; at++) {
      const char = text[at];
      if (char === '\n' && !this.#continues(at + 1)) return at + 1;
      if (quote === '"' ? char === '\\' && text[at + 1] !== '\n' : char === "'" && text[at + 1] === "'") at++;
      else if (char === quote) return at + 1;
    }
    return text.length;
  }

  #blockScalarEnd(start: number): number {
    const text = this.#text;
    const first = this.#skip(EMPTY_LINES, start);
    let end = text.lastIndexOf('\n', first - 1) + 1;
    const indent = first - end;
    if (indent >= this.#inner) {
      const stated = /[1-9]/.exec(this.#header)?.[0];
      this.#inner = stated ? Number(stated) - 1 + Math.max(this.#inner, 1) : indent;
      while (end < text.length && this.#continues(end)) end = text.indexOf('\n', end) + 1 || text.length;
    }
    // A line with a tab in its indent goes with the scalar, for the library to refuse.
    if (text[this.#skip(SPACES, end)] === '\t') return this.#skip(WHITE_SPACE, end);
    // Empty lines at its end are no part of it, unless the header keeps them.
    while (end > start && !this.#header.includes('+')) {
      const line = text.lastIndexOf('\n', end - 2) + 1;
      if (line <= start || end - 1 - line > indent || this.#skip(SPACES, line) < end - 1) break;
      end = line;
    }
    return end;
  }

  /** Whether the line that starts here may belong to the current scalar. */
  #continues(line: number): boolean {
    if (this.#inner === 0) return !this.#isMarker(line);
    let at = line;
    while (this.#text[at] === ' ') at++;
    return at - line >= this.#inner || this.#text[at] === '\n';
  }

  #endsWord(at: number): boolean {
    const char = this.#text[at];
    return isBlank(char) || (this.#brackets > 0 && isPunctuation(char));
  }

  #isMarker(at: number): boolean {
    const char = this.#text[at];
    return (char === '-' || char === '.') && this.#skip(MARKER, at) > at;
  }

  #skip(pattern: RegExp, from: number): number {
    pattern.lastIndex = from;
    return pattern.test(this.#text) ? pattern.lastIndex : from;
  }

  #to(end: number, type: TokenType, mode: Mode = 'rest'): TokenType {
    this.end = end;
    this.#mode = mode;
    return type;
  }
}

function isBlank(char: string | undefined): boolean {
  return char === ' ' || char === '\n' || char === '\t' || char === undefined;
}

function isPunctuation(char: string | undefined): boolean {
  return char === ',' || char === '[' || char === ']' || char === '{' || char === '}';
}
