import { describe, expect, it } from 'vitest';
import { BUGS, catchesOf, checkPatch, parseBug } from './planted-bugs.ts';

/** Its pattern matches any failure at all. */
const trial = (diff: string) => parseBug('trial', `A trial.\nBreaks: .\n${diff}`);

describe('a planted bug', () => {
  it.each(BUGS)('still applies: $name', (bug) => {
    expect(() => checkPatch(bug)).not.toThrow();
  });

  it('is not caught if its patch does not apply', async () => {
    const bug = trial('--- a/src/version.ts\n+++ b/src/version.ts\n@@ -1 +1 @@\n-no such line\n+another\n');
    expect(() => checkPatch(bug)).toThrow('does not apply');
    await expect(catchesOf(bug, 1, 1).next()).rejects.toThrow('does not apply');
  });

  it('is not caught by a crash at import', async () => {
    const bug = trial('diff --git a/src/version.ts b/src/gone.ts\nrename from src/version.ts\nrename to src/gone.ts\n');
    await expect(catchesOf(bug, 1, 1).next()).rejects.toThrow('does not load');
  });
});
