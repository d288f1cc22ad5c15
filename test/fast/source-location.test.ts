import { describe, expect, it } from 'vitest';
import { locationOf } from '../../src/controllers/sync/location.ts';
import { identityOfLocation } from '../../src/controllers/sync/sync.ts';
import { redact, withoutCredentials } from '../../src/crd/credentials.ts';

const repo = 'https://git.example/units';

describe("a Source's location", () => {
  it.each(['', '--upload-pack=x', '-oProxyCommand=x', 'ext::sh -c x', 'fd::0', 'a\nb'])(
    'refuses the repo %j',
    (bad) => {
      expect(() => locationOf({ repo: bad })).toThrow(/^repo must be/);
    },
  );

  it.each(['--all', '+main', 'a:b', 'refs/*', '^main', 'a b', 'main~1', 'a..b', '@{u}'])(
    'refuses the ref %j',
    (ref) => {
      expect(() => locationOf({ repo, ref })).toThrow(/^ref /);
    },
  );

  it.each(['..', '../x', 'a/../../x', '/../x', 'a\0'])('refuses the path %j', (path) => {
    expect(() => locationOf({ repo, path })).toThrow(/^path /);
  });

  it.each(['git@git.example:units.git', 'ssh://git@[::1]:22/units', 'file:///srv/units'])('accepts %s', (url) => {
    expect(locationOf({ repo: url })).toEqual({ repo: url, ref: 'HEAD', path: '.' });
  });

  it('is one source across refs, spellings and tokens, but not across folders or repositories', () => {
    const same = { repo: 'https://ci:token@git.example/units/', ref: 'v2', path: './prod/' };
    const identities = [{ repo, path: 'prod' }, same, { repo, path: 'test' }, { repo: `${repo}2`, path: 'prod' }];
    expect(identities.map(identityOfLocation)).toEqual([
      `prod/ of ${repo}`,
      `prod/ of ${repo}`,
      `test/ of ${repo}`,
      `prod/ of ${repo}2`,
    ]);
  });
});

describe('credentials', () => {
  it.each([
    ['https://ci:s3cret@git.example/units', repo],
    ['https://s3cret@git.example/units', repo],
    ['https://ci:s3@cret@git.example/units', repo],
    ['https://ci:s3/cret@git.example/units', repo],
    ['https://git.example/units?token=s3cret', repo],
    ['ssh://git:s3cret@git.example/units', 'ssh://git.example/units'],
  ])('are taken out of %s', (url, clean) => {
    expect(withoutCredentials(url)).toBe(clean);
    expect(redact(`unable to access '${url}/': no`, url)).not.toMatch(/s3|cret/);
  });

  it.each(['ssh://git@git.example/units', 'git@git.example:units', 'https://git.example:8443/@team/units'])(
    'are not seen in %s',
    (url) => expect([withoutCredentials(url), redact(`git: ${url}`, url)]).toEqual([url, `git: ${url}`]),
  );

  it('are taken out of a message that quotes them alone, decoded, or in a rewritten URL', () => {
    const message = 'bad password s3:cret for https://other:t0ken@mirror.example/units';
    expect(redact(message, 'https://ci:s3%3Acret@git.example/units')).toBe(
      'bad password *** for https://mirror.example/units',
    );
  });
});
