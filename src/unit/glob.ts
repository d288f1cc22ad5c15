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

/** The runs of plain text between a glob's wildcards. The first is empty if it begins with a wildcard. */
export function literalsOf(pattern: string): string[] {
  if (!/[[\\]/.test(pattern)) return pattern.split(/[*?]/);
  const literals = [''];
  for (const token of tokenize(pattern) ?? []) {
    const [[low, high] = [], ...more] = token === '*' || token.negated ? [] : token.ranges;
    literals.push(low !== undefined && low === high && more.length === 0 ? literals.pop() + low : '');
  }
  return literals;
}

/** A malformed pattern matches nothing. */
export function compileGlob(pattern: string): Matcher {
  const literalStart = /^[^\\*?[]*/.exec(pattern)?.[0] ?? '';
  // The commonest kinds need no tokens, which take a hundred bytes for each character.
  if (pattern === literalStart) return (name) => name === pattern;
  if (pattern === `${literalStart}*`) return (name) => name.startsWith(literalStart);
  const tokens = tokenize(pattern);
  return (name) => tokens !== undefined && name.startsWith(literalStart) && matches(tokens, name);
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

const compiled = new WeakMap<readonly string[], Matcher>();

/** Instances of one Unit usually share one list of globs, so it is compiled once. */
export function matchesAny(globs: readonly string[] | undefined, unitName: string): boolean {
  if (globs === undefined || globs.length === 0) return false;
  let matcher = compiled.get(globs);
  if (!matcher) {
    matcher = compileGlobs(globs);
    compiled.set(globs, matcher);
  }
  return matcher(unitName);
}
