import { basename } from 'node:path';
import { dropInFile } from '../crd/drop-in.ts';
import { systemdName } from '../crd/quadlet.ts';
import { draft } from '../crd/resource.ts';
import { type Placement, UnitKind, type UnitSpec } from '../crd/unit.ts';
import { UnitError } from '../unit/error.ts';
import { instanceName, isTemplate, splitUnitName, withUnitSuffix } from '../unit/name.ts';
import { objectNameFor } from '../unit/object-names.ts';
import { type Entry, type UnitEntry, unitEntry } from './entry.ts';
import type { InputFile } from './files.ts';
import type { Origin, Report } from './problems.ts';
import { dropInAt } from './strays.ts';

export function readUnitFile({ path, text }: InputFile, report: Report): UnitEntry | undefined {
  const fields = dropInAt(path);
  if (fields) {
    const problem = dropInFile.safeParse(fields.dropIn).error?.issues[0]?.message;
    if (problem) return void report.problem({ file: path }, `its name ${problem}`);
    const name = objectNameFor(`${fields.unitName}.d.${basename(fields.dropIn, '.conf')}`);
    return imported(name, { ...fields, content: text }, { file: path }, report);
  }
  const unitName = basename(path);
  const name = objectNameFor(systemdName(unitName));
  const spec = withUnitSuffix(name) === unitName ? { content: text } : { unitName, content: text };
  return imported(name, spec, { file: path }, report);
}

function imported(name: string, spec: UnitSpec, origin: Origin, report: Report): UnitEntry | undefined {
  const unit = draft(UnitKind, { name }, spec);
  try {
    return unitEntry(unit, origin, true);
  } catch (error) {
    if (!(error instanceof UnitError)) throw error;
    report.problem({ ...origin, line: error.line }, error.problem);
    return undefined;
  }
}

/** A unit file that comes with its timer, socket or path is loaded beside that trigger, and left for it to start. */
export function joinTriggers(inputs: readonly Entry[], report: Report): Entry[] {
  const triggers = new Map<string, UnitEntry[]>();
  for (const input of inputs) {
    if (input.kind !== 'Unit' || !input.starts) continue;
    const target = input.starts;
    const { instance, type } = splitUnitName(input.unitName);
    // Only a socket makes instances as it goes.
    if (isTemplate(target) && instance !== '' && type !== 'socket') {
      report.warning(input.origin, `it starts ${target}, which is a template; name one of its instances`);
    } else if (triggers.has(target)) triggers.get(target)?.push(input);
    else triggers.set(target, [input]);
  }
  return inputs.map((input) => {
    const own = input.kind === 'Unit' && triggers.get(input.unitName);
    if (!own) return input;
    if (!input.imported) {
      checkDelivery(input, own, report);
      return input;
    }
    const { metadata, spec } = input.draft;
    const placement = placementBeside(input, own);
    const { content, ...naming } = spec;
    const joined: UnitSpec = { ...naming, desiredState: 'loaded', content, ...(placement && { placement }) };
    return imported(metadata.name, joined, input.origin, report) ?? input;
  });
}

/** A manifest gets no defaults, and a template without instances reaches no host. */
function checkDelivery(
  { unitName, instanceNames, origin }: UnitEntry,
  triggers: readonly UnitEntry[],
  report: Report,
): void {
  const socket = triggers.map((each) => each.unitName).find((name) => !isTemplate(name));
  if (socket === undefined || instanceNames.length > 0) return;
  const cure = `give it desiredState: loaded, and machineOf: [${socket}] or, beside a global socket, global: true`;
  report.warning(origin, `${socket} starts instances of ${unitName}, which is on no machine; ${cure}`);
}

function placementBeside(unit: UnitEntry, triggers: readonly UnitEntry[]): Placement | undefined {
  if (unit.global) return undefined;
  // A global trigger fires on many machines, and its unit must be on each of them.
  if (triggers.some((trigger) => trigger.global)) return { global: true };
  const own = asRule(unit.unitName);
  const machineOf = triggers
    .filter((trigger) => !trigger.machineOf.some((name) => withUnitSuffix(name) === own))
    .map((trigger) => asRule(trigger.unitName))
    .filter((name) => !unit.machineOf.includes(name));
  return machineOf.length > 0 ? { machineOf } : undefined;
}

function asRule(unitName: string): string {
  return isTemplate(unitName) ? instanceName(unitName, '%i') : unitName;
}
