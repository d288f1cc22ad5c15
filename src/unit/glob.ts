/** Globs as Go's `path.Match` reads them, which is what fleet used: `*`, `?`, `[a-z]`, `[^a]` and `\`. */

type Range = readonly [low: string, high: string];
type Token = '*' | { readonly negated: boolean; readonly ranges: readonly Range[] };

export type Matcher = (name: string) => boolean;

const ANY: Token = { negated: true, ranges: [] };

export function isValidGlob(pattern: string): boolean {
  return tokenize(pattern) !== undefined;
}

export function escapeGlob(text: string): string {
  return text.replace(/[\\*?[\]]/g, '\\$&');
}

/** The text before the first "@" or ".", which names that a glob matches together usually share. */
export function familyOf(name: string): string {
  return /^[^@.]*/.exec(name)?.[0] ?? '';
}

/** The family of every name that this glob can match; undefined if they may differ. */
export function familyOfGlob(pattern: string): string | undefined {
  const family = familyOf(pattern);
  return /[\\*?[]/.test(family) ? undefined : family;
}

/** A malformed pattern matches nothing. */
export function compileGlob(pattern: string): Matcher {
  const tokens = tokenize(pattern);
  if (!tokens) return () => false;
  const literalStart = /^[^\\*?[]*/.exec(pattern)?.[0] ?? '';
  return (name) => name.startsWith(literalStart) && matches(tokens, name);
}

export function compileGlobs(patterns: readonly string[] = []): Matcher {
  const matchers = patterns.map(compileGlob);
  return (name) => matchers.some((matcher) => matcher(name));
}

// Only the latest star is ever retried, so the time is at most tokens × characters.
function matches(tokens: readonly Token[], name: string): boolean {
  let next = 0;
  let at = 0;
  let star = -1;
  let starAt = 0;
  while (at < name.length) {
    const token = tokens[next];
    const char = name.charAt(at);
    if (token === '*') {
      star = next++;
      starAt = at;
    } else if (token && token.ranges.some(([low, high]) => low <= char && char <= high) !== token.negated) {
      next++;
      at++;
    } else if (star >= 0) {
      next = star + 1;
      at = ++starAt;
    } else return false;
  }
  return tokens.slice(next).every((token) => token === '*');
}

function tokenize(pattern: string): Token[] | undefined {
  const tokens: Token[] = [];
  let at = 0;
  const literal = (forbidden: string): string | undefined => {
    const char = pattern[at++];
    if (char === '\\') return pattern[at++];
    return char === undefined || forbidden.includes(char) ? undefined : char;
  };
  const skip = (char: string): boolean => pattern[at] === char && ++at > 0;

  while (at < pattern.length) {
    if (skip('*')) tokens.push('*');
    else if (skip('?')) tokens.push(ANY);
    else if (skip('[')) {
      const negated = skip('^');
      const ranges: Range[] = [];
      do {
        const low = literal('-]');
        const high = skip('-') ? literal('-]') : low;
        if (low === undefined || high === undefined) return undefined;
        ranges.push([low, high]);
      } while (!skip(']'));
      tokens.push({ negated, ranges });
    } else {
      const char = literal('');
      if (char === undefined) return undefined;
      tokens.push({ negated: false, ranges: [[char, char]] });
    }
  }
  return tokens;
}

interface Globs {
  readonly matches: Matcher;
  /** The families of the names that they can match; ANY_FAMILY stands for all. */
  readonly families: readonly string[];
}

export const ANY_FAMILY = '*';

const compiled = new WeakMap<readonly string[], Globs>();

/** Instances of one Unit usually share one list of globs, so it is compiled once. */
function compile(patterns: readonly string[]): Globs {
  let globs = compiled.get(patterns);
  if (!globs) {
    globs = { matches: compileGlobs(patterns), families: patterns.map((each) => familyOfGlob(each) ?? ANY_FAMILY) };
    compiled.set(patterns, globs);
  }
  return globs;
}

export function matchesAny(globs: readonly string[] | undefined, unitName: string): boolean {
  return globs !== undefined && globs.length > 0 && compile(globs).matches(unitName);
}

export function familiesOf(globs: readonly string[]): readonly string[] {
  return compile(globs).families;
}
