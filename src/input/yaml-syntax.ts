import {
  Composer,
  type CST,
  type Document,
  type ErrorCode,
  Lexer,
  type LineCounter,
  type ParsedNode,
  Parser,
} from 'yaml';
import { INPUT_LIMITS } from './limits.ts';
import { Unreadable } from './problems.ts';

export const UNSUPPORTED_TAG = 'the tag is not supported; quote text that starts with !';

const CAUSES: Partial<Record<ErrorCode, string>> = {
  TAG_RESOLVE_FAILED: UNSUPPORTED_TAG,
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

type Place = number | readonly [number, number] | { readonly offset: number };
type SyntaxErrorAt = (offset: number, cause: string) => Unreadable;

const TOKENS_BETWEEN_PAUSES = 4096;

/**
 * Each document's top node, with an `undefined` wherever the caller may pause. Throws `Unreadable` at the first syntax
 * error or broken limit.
 */
export function* composeDocuments(text: string, lines: LineCounter): Generator<ParsedNode | null | undefined> {
  // What was written stays out of the message, which daemons log: it may be from `files`, or a password.
  const errorAt: SyntaxErrorAt = (offset, cause) => {
    const { line } = lines.linePos(offset);
    const written = text.slice(lines.lineStarts[line - 1], lines.lineStarts[line]);
    return new Unreadable(PASTED.find(([sign]) => sign.test(written))?.[1] ?? cause.slice(0, 200), line);
  };
  let first: Unreadable | undefined;
  const onError = (place: Place, code: ErrorCode, message: string, warning?: boolean): void => {
    if (warning && code !== 'TAG_RESOLVE_FAILED') return;
    const offset = typeof place === 'number' ? place : 'offset' in place ? place.offset : place[0];
    first ??= errorAt(offset, CAUSES[code] ?? withoutExcerpt(message));
    throw first;
  };
  // Left alone, the composer gathers errors without bound, and takes quadratic time to find repeated keys.
  const composer = new Composer({ uniqueKeys: false });
  // The hook is private, so the library's version is pinned.
  Object.assign(composer, { onError });
  const topOf = ({ errors: [error], contents }: Document.Parsed): ParsedNode | null => {
    if (error) throw errorAt(error.pos[0], withoutExcerpt(error.message));
    return contents;
  };
  for (const token of boundedTokens(text, lines, errorAt)) {
    if (token) for (const document of composer.next(token)) yield topOf(document);
    yield undefined;
  }
  for (const document of composer.end()) yield topOf(document);
}

/** The library appends the offending text after a colon. */
function withoutExcerpt(message: string): string {
  return message.replace(/(?<=\w): .*/s, '');
}

/** Feeds the parser by hand, to stop it before a file outgrows the limits. */
function* boundedTokens(text: string, lines: LineCounter, errorAt: SyntaxErrorAt): Generator<CST.Token | undefined> {
  const parser = new Parser(lines.addNewLine);
  const check = (amount: number, limit: number, what: string): void => {
    if (amount > limit) throw new Unreadable(`is over the limit of ${limit} ${what}`, lines.lineStarts.length);
  };
  let tokens = 0;
  let documents = 0;
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    check(lexeme.length, INPUT_LIMITS.valueLength, 'characters in one value');
    check(++tokens, INPUT_LIMITS.tokens, 'tokens in one document; split it into several');
    for (const token of parser.next(lexeme)) {
      if (token.type === 'error') throw errorAt(token.offset, withoutExcerpt(token.message));
      if (token.type === 'document') {
        check(++documents, INPUT_LIMITS.documents, 'documents in one file');
        tokens = 0;
      }
      yield token;
    }
    check(parser.stack.length, INPUT_LIMITS.nesting, 'levels of nesting');
    if (tokens % TOKENS_BETWEEN_PAUSES === 0) yield undefined;
  }
  yield* parser.end();
}
