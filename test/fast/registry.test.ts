import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { convertRegistry } from '../../src/fleet/registry.ts';
import { parseDump } from '../../src/fleet/registry-dump.ts';
import { fleetMaterial } from '../support/fleet-material.ts';
import { registryDump } from '../support/registry-dump.ts';

const plain = '[Service]\nExecStart=/bin/sleep 5\n';
const id = 'ab'.repeat(16);

const convert = (jobs, more?, options?) => convertRegistry(parseDump(registryDump(jobs, more)), options);
const specs = ({ drafts }) => drafts.map(({ spec }) => spec);

describe("fleet's registry", () => {
  it('keeps names, text and desired states', () => {
    const conversion = convert({
      'Db_1.service': { text: plain, state: 'launched', target: id },
      'web@.service': { text: plain },
      'web@1.service': { text: plain, state: 'loaded' },
    });
    expect(conversion.problems).toEqual([]);
    expect(specs(conversion)).toEqual([
      { unitName: 'Db_1.service', desiredState: 'launched', content: plain },
      { unitName: 'web@.service', desiredState: 'inactive', content: plain },
      { unitName: 'web@1.service', desiredState: 'loaded', content: plain },
    ]);
  });

  it('keeps dynamic metadata, removals included, on a Machine named by the ID', () => {
    const machines = { [id]: { metadata: { rack: 'r2', disk: '' } }, cd: { object: '{"Metadata":{"own":"1"}}' } };
    expect(convert({}, { machines }).drafts).toMatchObject([
      { kind: 'Machine', metadata: { name: id }, spec: { metadata: { rack: 'r2', disk: '' } } },
    ]);
  });

  it('pins, on request, the units that have a machine and no rule of their own about it', () => {
    const jobs = {
      'a.service': { text: `${plain}[X-Fleet]\nConflicts=b*\n`, target: id },
      'global.service': { text: `${plain}[X-Fleet]\nGlobal=true\n`, target: id },
      'pinned.service': { text: `${plain}[X-Fleet]\nMachineID=abababab\n`, target: id },
      'unplaced.service': { text: plain },
    };
    const placements = specs(convert(jobs, {}, { keepMachines: true })).map(({ placement }) => placement);
    expect(placements).toEqual([{ machineID: id }, undefined, undefined, undefined]);
  });

  it('names what it cannot read, and converts the rest', () => {
    const lost = JSON.stringify({ Name: 'lost.service', UnitHash: Array(20).fill(1) });
    const conversion = convert(
      {
        'cut.service': { text: plain, object: '{"Name":' },
        'good.service': { text: plain },
        'lost.service': { text: plain, object: lost },
        'odd.service': { text: plain, state: 'paused' },
        'typo.service': { text: `${plain}[X-Fleet]\nConflict=a\n` },
      },
      { machines: { NOT_A_NAME: { metadata: { a: 'b' } } }, extra: 'x' },
    );
    expect(specs(conversion)).toMatchObject([{ unitName: 'good.service' }]);
    expect(conversion.problems).toEqual([
      '/fleet/machines/NOT_A_NAME: the machine ID "NOT_A_NAME" cannot name a Machine',
      '/fleet/job/cut.service: its object is missing or damaged',
      `/fleet/job/lost.service: its unit file, unit/${'01'.repeat(20)}, is missing or damaged`,
      '/fleet/job/odd.service: its target state "paused" is unknown',
      expect.stringMatching(/^\/fleet\/job\/typo.service: .*line 4.*did you mean "Conflicts"/),
      '/fleet/extra: fleet has no such key',
    ]);
  });

  it('finds the registry in a dump of the whole key space', () => {
    const { node } = JSON.parse(registryDump({ 'a.service': { text: plain } }));
    const whole = JSON.stringify({ action: 'get', node: { dir: true, nodes: [{ key: '/other', value: '1' }, node] } });
    expect(convertRegistry(parseDump(whole)).drafts).toHaveLength(1);
  });

  it('refuses a dump that was not recursive', () => {
    const nodes = ['engine', 'job', 'machines', 'unit'].map((name) => ({ key: `/fleet/${name}`, dir: true }));
    const shallow = JSON.stringify({ action: 'get', node: { key: '/fleet', dir: true, nodes } });
    expect(convertRegistry(parseDump(shallow)).problems).toEqual([expect.stringContaining('recursive=true')]);
  });

  it('does not take a manifest for a dump', () => {
    expect(parseDump('{"apiVersion":"flotilla.dev/v1","kind":"Unit"}')).toBeUndefined();
    expect(parseDump(plain)).toBeUndefined();
    expect(parseDump(`{"action":"get","node":{"nodes":[${'{},'.repeat(1_000_000)}{}]}}`)).toBeUndefined();
  });

  const recorded = fleetMaterial('etcd-v2-dump.json');
  if (recorded) {
    it("reads a real cluster's dump whole", () => {
      const dump = parseDump(readFileSync(recorded, 'utf8'));
      const { drafts, problems } = convertRegistry(dump, { keepMachines: true });
      const units = drafts.filter(({ kind }) => kind === 'Unit');
      expect(problems).toEqual([]);
      expect(units.map(({ spec }) => spec.unitName).sort()).toEqual(
        [...dump.children.get('job').children.keys()].sort(),
      );
      for (const { spec } of units) {
        expect(dump.children.get('unit').children.has(createHash('sha1').update(spec.content).digest('hex'))).toBe(
          true,
        );
      }
    });
  }
});
