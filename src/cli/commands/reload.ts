import type { Command } from 'commander';
import { RELOAD } from '../../crd/annotations.ts';
import { keyOf } from '../../crd/resource.ts';
import { type Unit, UnitKind } from '../../crd/unit.ts';
import { compileUnit } from '../../unit/compile.ts';
import { canReload } from '../../unit/drivers/service.ts';
import { annotated, defineUnitCommand, requestToken } from '../editing.ts';

export function define(command: Command): void {
  const token = requestToken();
  defineUnitCommand(command, {
    kind: UnitKind,
    done: 'reload requested',
    isRequest: () => true,
    check(unit) {
      const problem = whyNoReload(unit);
      if (problem) throw new Error(`${keyOf(unit)} cannot be reloaded: ${problem}`);
    },
    edit: (unit) => annotated(unit, RELOAD, token),
    caution: (unit) =>
      unit.spec.desiredState === 'loaded' ? `${keyOf(unit)} is loaded, so only what runs now is reloaded` : undefined,
  });
}

function whyNoReload(unit: Unit): string | undefined {
  const { driver, entries, job } = compileUnit(unit);
  if (job) return 'it is a job; see `flotilla run`';
  if (!driver.onSoftChange) return 'only services and mounts can; see `flotilla restart`';
  if (driver.onSoftChange === 'reload' && !canReload(entries) && !unit.spec.dropIn) {
    return 'it has neither ExecReload= nor Type=notify-reload; see `flotilla restart`';
  }
  return unit.spec.desiredState === 'inactive' ? 'it is on no machine; see `flotilla start`' : undefined;
}
