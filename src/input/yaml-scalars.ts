import { CST } from 'yaml';
import { tryParseJson } from '../crd/json.ts';
import { Unreadable } from './problems.ts';
import type { Scalar } from './tree.ts';
import type { Tokens } from './yaml-tokens.ts';

/** Nearly every value is one of these, which hold nothing to fold, unescape or refuse. */
const VERBATIM = /^(?:[^\n"'\t,%|>@`][^\n]*|"[^\n\\]*"|'[^\n']*')$/;
const BEYOND_JSON = /\p{Cc}|\\[^"\\/bfnrt]/u;
const NULL = /^(?:~|[Nn]ull|NULL|)$/;

/** Reads the scalar at the cursor, if there is one. `indent` is that of the collection around it. */
export function readScalar(tokens: Tokens, indent: number): Scalar | undefined {
  const { type, source, line, offset } = tokens;
  if (type === 'block-scalar-header') {
    const text = resolve(tokens, tokens.blockScalar(indent));
    tokens.next();
    return { type: 'scalar', line, text, style: source[0] === '|' ? 'literal' : 'quoted' };
  }
  if (type !== 'scalar' && type !== 'single-quoted-scalar' && type !== 'double-quoted-scalar') return undefined;
  const plain = type === 'scalar';
  const written = plain ? source : source.slice(1, -1);
  const text = VERBATIM.test(source) ? written : resolve(tokens, { type, offset, indent, source });
  tokens.next();
  return { type: 'scalar', line, text, style: !plain ? 'quoted' : NULL.test(text) ? 'null' : 'plain' };
}

function resolve(tokens: Tokens, token: CST.FlowScalar | CST.BlockScalar): string {
  const last = tokens.offset + tokens.source.length - 1;
  const value =
    asJson(token) ??
    CST.resolveAsScalar(token, true, (offset, _, cause) => tokens.failAt(Math.min(offset, last), cause)).value;
  if (/\p{Cs}/u.test(value)) throw new Unreadable('holds half of a Unicode surrogate pair', tokens.line);
  return value;
}

/** The library builds a quoted text one character at a time, at 32 bytes each. */
function asJson({ type, source }: CST.FlowScalar | CST.BlockScalar): string | undefined {
  const value = type === 'double-quoted-scalar' && !BEYOND_JSON.test(source) && tryParseJson(source);
  return typeof value === 'string' ? value : undefined;
}
