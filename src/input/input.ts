import type { MachineSpec } from '../crd/machine.ts';
import type { Draft } from '../crd/resource.ts';
import type { SourceSpec } from '../crd/source.ts';
import type { UnitSpec } from '../crd/unit.ts';
import type { CompiledUnit } from '../unit/compile.ts';
import type { Origin } from './problems.ts';

export interface UnitInput {
  readonly kind: 'Unit';
  readonly draft: Draft<UnitSpec>;
  readonly origin: Origin;
  readonly compiled: CompiledUnit;
  /** Made from a unit file, not written as a manifest. */
  readonly imported: boolean;
}

/** One valid object, and where it was written. */
export type Input =
  | UnitInput
  | { readonly kind: 'Machine'; readonly draft: Draft<MachineSpec>; readonly origin: Origin }
  | { readonly kind: 'Source'; readonly draft: Draft<SourceSpec>; readonly origin: Origin };
