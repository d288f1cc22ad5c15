/** What is kept of each object until all files are judged. A compiled Unit is several times the size of its draft. */
import type { Draft } from '../crd/resource.ts';
import type { UnitSpec } from '../crd/unit.ts';
import { type CompiledUnit, checkUnit, compileUnit } from '../unit/compile.ts';
import { triggeredUnit } from '../unit/traits.ts';
import type { Input, UnitInput } from './input.ts';
import type { Origin } from './problems.ts';

export interface UnitEntry extends Omit<UnitInput, 'compiled'> {
  readonly unitName: string;
  readonly instanceNames: readonly string[];
  readonly global: boolean;
  readonly machineOf: readonly string[];
  /** The unit that this timer, socket, path or automount starts. */
  readonly starts: string | undefined;
  readonly warnings: readonly string[];
}

export type Entry = UnitEntry | Exclude<Input, UnitInput>;

/** Throws a UnitError. */
export function unitEntry(draft: Draft<UnitSpec>, origin: Origin, imported: boolean): UnitEntry {
  const { unitName, instanceNames, rules, workload, warnings } = checkUnit(draft);
  const { global, machineOf } = rules;
  const starts = draft.spec.dropIn ? undefined : triggeredUnit(unitName, workload.entries);
  return { kind: 'Unit', draft, origin, imported, unitName, instanceNames, global, machineOf, starts, warnings };
}

export function inputOf(entry: Entry): Input {
  if (entry.kind !== 'Unit') return entry;
  const { kind, draft, origin, imported } = entry;
  let compiled: CompiledUnit | undefined;
  return {
    kind,
    draft,
    origin,
    // Most commands never ask.
    get compiled() {
      compiled ??= compileUnit(draft);
      return compiled;
    },
    imported,
  };
}
