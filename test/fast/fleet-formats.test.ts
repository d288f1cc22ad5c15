import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { contentOf, fleetHash, optionsOf } from '../../src/fleet/options.ts';
import { settingsOfEnvironment, settingsOfFile, translate } from '../../src/fleet/settings.ts';
import { parseUnitFile } from '../../src/unit/syntax.ts';
import { fleetMaterial } from '../support/fleet-material.ts';

const CORPUS = fleetMaterial('units');

describe('options', () => {
  test('hash as merged sections without comments, with continuations as written', () => {
    const file = '# hi\n[Service]\nA = 1 \\\n  2\n[Unit]\nB=3\n[Service]\nC=4';
    const canonical = '[Service]\nA=1 \\\n  2\nC=4\n\n[Unit]\nB=3\n';
    expect(contentOf(optionsOf(file))).toBe(canonical);
    expect(fleetHash(file)).toBe(createHash('sha1').update(canonical).digest('hex'));
  });

  if (CORPUS) {
    test('of real files hash as they did in fleet, also after a round trip', () => {
      const lines = readFileSync(join(CORPUS, 'expected.jsonl'), 'utf8').trim().split('\n');
      expect(lines.length).toBeGreaterThan(40);
      for (const { file, sha1 } of lines.map((line) => JSON.parse(line))) {
        const content = readFileSync(join(CORPUS, file), 'utf8');
        expect([fleetHash(content), fleetHash(contentOf(optionsOf(content)))], file).toEqual([sha1, sha1]);
      }
    });
  }

  test('keep a continuation that runs into a blank line from swallowing the next one', () => {
    const content = contentOf(optionsOf('[Service]\nExecStart=/bin/a \\\n\nUser=nobody\n'));
    expect(parseUnitFile(content).map(({ key }) => key)).toEqual(['ExecStart', 'User']);
  });

  test.each([
    { value: 'a\nUser=root' },
    { value: 'a\rUser=root' },
    { value: 'a\0User=root' },
    { value: 'a\n[Install]' },
    { value: 'a\\\\\nUser=root' },
    { value: 'a\nNext=' },
    { value: 'a \\' },
    { name: 'User=root\nA' },
    { name: 'A=b' },
    { name: '#A' },
    { name: '' },
    { section: 'Service]\nUser=root\n[Unit' },
    { section: '' },
  ])('are refused with %j', (change) => {
    expect(() => contentOf([{ section: 'Service', name: 'A', value: 'b', ...change }])).toThrow('options[0]');
  });

  test('that are accepted give exactly one setting each', () => {
    const piece = fc.constantFrom('a', 'a', 'b=', ' ', '\\', '\\\n', '\n', '\r', '\0', '#', '[S]');
    const value = fc.array(piece, { maxLength: 5 }).map((pieces) => pieces.join(''));
    fc.assert(
      fc.property(value, value, (first, second) => {
        const options = [first, second, 'end'].map((value, index) => ({ section: 'T', name: `K${index}`, value }));
        let content;
        try {
          content = contentOf(options);
        } catch {
          return fc.pre(false);
        }
        expect(parseUnitFile(content).map(({ section, key }) => section + key)).toEqual(['TK0', 'TK1', 'TK2']);
      }),
      { seed: 1, numRuns: 1000 },
    );
  });
});

describe("fleet's settings", () => {
  const convert = (text: string, environment = {}) => {
    const { settings, notes } = translate([
      ...settingsOfFile('fleet.conf', text),
      ...settingsOfEnvironment(environment),
    ]);
    return { ...Object.fromEntries([...settings].map(([name, { value }]) => [name, value])), notes };
  };

  test('translate, with the variables winning', () => {
    const file = [
      '# a comment',
      'etcd_servers=["https://a:2379", "https://[::1]:2379"] ; two',
      'etcd_key_prefix=/staging/',
      'etcd_cafile = /etc/ca.pem',
      'metadata="region=eu,disk=ssd" # where',
      'agent_ttl="30s"',
      'public_ip=""',
      'verbosity=1',
      'disable_engine=true',
    ];
    expect(convert(file.join('\n'), { FLEET_AGENT_TTL: '10s', FLEET_OF_SHIPS: 'x' })).toEqual({
      store: 'etcds://a:2379,[::1]:2379/staging',
      'etcd-ca-file': '/etc/ca.pem',
      metadata: 'region=eu,disk=ssd',
      ttl: '10s',
      'log-level': 'debug',
      notes: [expect.stringContaining('line 9: disable_engine is left out')],
    });
  });

  test('come from a drop-in too, and name etcd even where fleet left it to its default', () => {
    const dropIn = '[Service]\nEnvironment="FLEET_METADATA=a=b c" GOMAXPROCS=1 FLEET_PUBLIC_IP=10.0.0.1\n';
    expect(convert(dropIn)).toEqual({
      store: 'etcd://127.0.0.1:2379',
      metadata: 'a=b c',
      address: '10.0.0.1',
      notes: [],
    });
  });

  test.each([
    ['agent_tll=5s', 'line 1: fleet has no setting "agent_tll"; did you mean "agent_ttl"'],
    ['metadata=a=b # where', 'put the value in quotes'],
    ['etcd_servers=http://a:1,https://b:1', 'mix http and https'],
    ['metadata: a=b', 'expected setting=value'],
  ])('refuse %s', (text, message) => {
    expect(() => convert(text)).toThrow(message);
  });
});
