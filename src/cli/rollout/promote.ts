import type { Command } from 'commander';
import { PROMOTE } from '../../crd/annotations.ts';
import { validUnitHealth } from '../../crd/health.ts';
import { keyOf } from '../../crd/resource.ts';
import { type Unit, UnitKind } from '../../crd/unit.ts';
import { compileUnit } from '../../unit/compile.ts';
import { annotated, defineUnitCommand } from '../editing.ts';

export function definePromote(command: Command): void {
  command.description('Let the present revision go on past its canaries.');
  defineUnitCommand(command, {
    kind: UnitKind,
    done: 'promoted',
    isRequest: () => true,
    check(unit) {
      const problem = whyNothingWaits(unit);
      if (problem) throw new Error(`${keyOf(unit)} has nothing to promote: ${problem}`);
    },
    edit: (unit) => annotated(unit, PROMOTE, compileUnit(unit).revisionName),
    caution(unit) {
      const { reason, message } = validUnitHealth(unit);
      return reason === 'AwaitingPromotion' ? undefined : `${keyOf(unit)} was not waiting for that yet: ${message}`;
    },
  });
}

function whyNothingWaits(unit: Unit): string | undefined {
  const { spec, status } = unit;
  if (!spec.update?.canary) return 'it has no update.canary, so its rollouts do not wait';
  const lastGood = status?.scheduling?.lastGoodRevision;
  if (lastGood === undefined) return 'no revision has been Ready yet, and the first one does not wait';
  return lastGood === compileUnit(unit).revisionName ? 'no instance waits for the present revision' : undefined;
}
