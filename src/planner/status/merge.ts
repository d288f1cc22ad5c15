/** How a plan's reports become the statuses that are stored. Fields of other writers and newer versions stay. */
import { findCondition, healthConditions, stamp, withCondition } from '../../crd/conditions.ts';
import type { MachineStatus } from '../../crd/machine.ts';
import type { UnitStatus } from '../../crd/unit.ts';
import type { MachineReport } from './machine.ts';
import type { UnitReport } from './unit.ts';

export function nextUnitStatus(stored: UnitStatus | undefined, report: UnitReport, date: Date): UnitStatus {
  const { status, health, available } = report;
  const { observedGeneration: generation } = status;
  const conditions = healthConditions(health, stored?.conditions, generation, date);
  return {
    ...stored,
    ...status,
    conditions: [...conditions, stamp(available, findCondition(stored, 'Available'), generation, date)],
  };
}

export function nextMachineStatus(stored: MachineStatus | undefined, report: MachineReport, date: Date): MachineStatus {
  const conditions = report.drained
    ? withCondition(stored?.conditions, report.drained, report.generation, date)
    : stored?.conditions?.filter(({ type }) => type !== 'Drained');
  return {
    ...stored,
    conditions,
    rebalanced: report.rebalanced ?? stored?.rebalanced,
    cleared: report.cleared,
    bindings: report.bindings.length > 0 ? report.bindings : undefined,
    adopting: report.adopting.length > 0 ? report.adopting : undefined,
    adopted: report.adopted ?? stored?.adopted,
  };
}
