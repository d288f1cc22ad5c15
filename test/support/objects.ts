import { MachineKind, type MachineSpec } from '../../src/crd/machine.ts';
import { draft } from '../../src/crd/resource.ts';
import { UnitKind, type UnitSpec } from '../../src/crd/unit.ts';
import { objectNameFor } from '../../src/unit/object-names.ts';

export const SERVICE = '[Service]\nExecStart=/bin/sleep infinity\n';

export function unitDraft(unitName: string, spec: Partial<UnitSpec> = {}) {
  return draft(UnitKind, { name: objectNameFor(unitName) }, { unitName, content: SERVICE, ...spec });
}

export function machineDraft(name: string, spec: MachineSpec = {}) {
  return draft(MachineKind, { name }, spec);
}
