/** Turns a dump of fleet's registry into Units and Machines. */

import { compareText, tryParseJson } from '../crd/json.ts';
import { MachineKind } from '../crd/machine.ts';
import { type Draft, draft, objectName } from '../crd/resource.ts';
import { desiredState, UnitKind, type UnitSpec } from '../crd/unit.ts';
import { z } from '../crd/zod.ts';
import { compileUnit } from '../unit/compile.ts';
import { quote, UnitError } from '../unit/error.ts';
import { objectNameFor } from '../unit/object-names.ts';
import { type Node, registriesIn } from './registry-dump.ts';

export interface Conversion {
  readonly drafts: readonly Draft[];
  /** What was left out because it could not be read, each with its key. */
  readonly problems: readonly string[];
}

export interface ConvertOptions {
  /** Pins each unit to the machine that fleet had given it. */
  readonly keepMachines?: boolean | undefined;
}

/** What a running fleet reports about itself, and Flotilla finds out anew. */
const RUNTIME_STATE = ['engine', 'lease', 'state', 'states'];

const jobObject = z.object({ Name: z.string(), UnitHash: z.array(z.int().min(0).max(255)).length(20) });
const storedUnit = z.object({ Raw: z.string() });

class Unreadable extends Error {}

export function convertRegistry(dump: Node, options: ConvertOptions = {}): Conversion {
  const [registry, ...others] = registriesIn(dump);
  if (!registry)
    return { drafts: [], problems: [`${dump.key}: holds no fleet registry; dump it with ?recursive=true`] };
  if (others.length > 0) {
    const keys = [registry, ...others].map(({ key }) => key).join(' and ');
    return { drafts: [], problems: [`${keys} are separate clusters; dump one of them`] };
  }

  const drafts: Draft[] = [];
  const problems: string[] = [];
  const convertEach = (folder: string, convert: (name: string, node: Node) => Draft | undefined): void => {
    for (const [name, node] of entriesOf(registry, folder)) {
      try {
        const converted = convert(name, node);
        if (converted) drafts.push(converted);
      } catch (error) {
        if (!(error instanceof Unreadable || error instanceof UnitError)) throw error;
        problems.push(`${node.key}: ${error.message}`);
      }
    }
  };
  convertEach('machines', machineOf);
  convertEach('job', (_, job) => unitOf(job, registry, options));
  for (const [name, { key }] of registry.children) {
    if (!['machines', 'job', 'unit', ...RUNTIME_STATE].includes(name)) problems.push(`${key}: fleet has no such key`);
  }
  return { drafts, problems };
}

/** The dump has no host names, so the Machine is named by its ID. The server hands the metadata on when it joins. */
function machineOf(id: string, machine: Node): Draft | undefined {
  const entries = entriesOf(machine, 'metadata');
  if (entries.length === 0) return undefined;
  if (!objectName.safeParse(id).success) throw new Unreadable(`the machine ID ${quote(id)} cannot name a Machine`);
  const metadata = entries.map(([key, { value, children }]): [string, string] => {
    if (children.size > 0) throw new Unreadable(`the metadata ${quote(key)} is a folder, not a value`);
    return [key, value ?? ''];
  });
  return draft(MachineKind, { name: id }, { metadata: Object.fromEntries(metadata) });
}

function unitOf(job: Node, registry: Node, { keepMachines }: ConvertOptions): Draft {
  const field = (name: string): string | undefined => job.children.get(name)?.value;
  const object = jobObject.safeParse(tryParseJson(field('object'))).data;
  if (!object) throw new Unreadable('its object is missing or damaged');
  const hash = Buffer.from(object.UnitHash).toString('hex');
  const stored = registry.children.get('unit')?.children.get(hash)?.value;
  const content = storedUnit.safeParse(tryParseJson(stored)).data?.Raw;
  if (content === undefined) throw new Unreadable(`its unit file, unit/${hash}, is missing or damaged`);
  const state = field('target-state') ?? 'inactive';
  const desired = desiredState.safeParse(state).data;
  if (!desired) throw new Unreadable(`its target state ${quote(state)} is unknown`);

  const metadata = { name: objectNameFor(object.Name) };
  const spec: UnitSpec = { unitName: object.Name, desiredState: desired, content };
  const { rules } = compileUnit({ metadata, spec });
  const machineID = field('target');
  const pin = keepMachines && machineID && !rules.global && !rules.machineID;
  return draft(UnitKind, metadata, pin ? { ...spec, placement: { machineID } } : spec);
}

function entriesOf(node: Node, folder: string): [string, Node][] {
  return [...(node.children.get(folder)?.children ?? [])].sort(([a], [b]) => compareText(a, b));
}
