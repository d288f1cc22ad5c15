import { basename } from 'node:path';
import { draft } from '../crd/resource.ts';
import { type Placement, UnitKind, type UnitSpec } from '../crd/unit.ts';
import { compileUnit } from '../unit/compile.ts';
import { UnitError } from '../unit/error.ts';
import { instanceName, isTemplate, withUnitSuffix } from '../unit/name.ts';
import { objectNameFor } from '../unit/object-names.ts';
import { triggeredUnit } from '../unit/traits.ts';
import type { InputFile } from './files.ts';
import type { Input, UnitInput } from './input.ts';
import type { Origin, Report } from './problems.ts';

export function readUnitFile({ path, text }: InputFile, report: Report): UnitInput | undefined {
  const unitName = basename(path);
  const name = objectNameFor(unitName);
  const spec = withUnitSuffix(name) === unitName ? { content: text } : { unitName, content: text };
  return imported(name, spec, { file: path }, report);
}

function imported(name: string, spec: UnitSpec, origin: Origin, report: Report): UnitInput | undefined {
  const unit = draft(UnitKind, { name }, spec);
  try {
    return { kind: 'Unit', draft: unit, origin, compiled: compileUnit(unit), imported: true };
  } catch (error) {
    if (!(error instanceof UnitError)) throw error;
    report.problem({ ...origin, line: error.line }, error.problem);
    return undefined;
  }
}

/** A unit file that comes with its timer, socket or path is loaded beside that trigger, and left for it to start. */
export function joinTriggers(inputs: readonly Input[], report: Report): Input[] {
  const triggers = new Map<string, UnitInput[]>();
  for (const input of inputs) {
    if (input.kind !== 'Unit') continue;
    const target = triggeredUnit(input.compiled.unitName, input.compiled.entries);
    if (target && isTemplate(target) && !isTemplate(input.compiled.unitName)) {
      report.warning(
        input.origin,
        `it starts instances of ${target}, which the host must have: templates are not delivered`,
      );
    } else if (target) triggers.set(target, [...(triggers.get(target) ?? []), input]);
  }
  return inputs.map((input) => {
    const own = input.kind === 'Unit' && input.imported && triggers.get(input.compiled.unitName);
    if (!own) return input;
    const { metadata, spec } = input.draft;
    const placement = placementBeside(input, own);
    const { content, ...naming } = spec;
    const joined: UnitSpec = { ...naming, desiredState: 'loaded', content, ...(placement && { placement }) };
    return imported(metadata.name, joined, input.origin, report) ?? input;
  });
}

function placementBeside({ compiled }: UnitInput, triggers: readonly UnitInput[]): Placement | undefined {
  const { unitName, rules } = compiled;
  if (rules.global) return undefined;
  // A global trigger fires on many machines, and its unit must be on each of them.
  if (triggers.some((trigger) => trigger.compiled.rules.global)) return { global: true };
  const own = asRule(unitName);
  const machineOf = triggers
    .filter((trigger) => !trigger.compiled.rules.machineOf.some((name) => withUnitSuffix(name) === own))
    .map((trigger) => asRule(trigger.compiled.unitName))
    .filter((name) => !rules.machineOf.includes(name));
  return machineOf.length > 0 ? { machineOf } : undefined;
}

function asRule(unitName: string): string {
  return isTemplate(unitName) ? instanceName(unitName, '%i') : unitName;
}
