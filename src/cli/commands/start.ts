import type { Command } from 'commander';
import { STOP } from '../../crd/annotations.ts';
import { keyOf } from '../../crd/resource.ts';
import { type Unit, UnitKind } from '../../crd/unit.ts';
import { compileUnit } from '../../unit/compile.ts';
import { isTemplate } from '../../unit/name.ts';
import { unitNameOf } from '../../unit/object-names.ts';
import { annotated, defineUnitCommand } from '../editing.ts';

export function define(command: Command): void {
  defineUnitCommand(command, {
    kind: UnitKind,
    done: 'set to launched',
    check(unit) {
      if (isStartedBySocket(unit)) {
        throw new Error(`${keyOf(unit)} is a template whose instances its socket starts; start the socket instead`);
      }
    },
    edit: (unit) => ({ ...annotated(unit, STOP, undefined), spec: { ...unit.spec, desiredState: 'launched' } }),
  });
}

function isStartedBySocket(unit: Unit): boolean {
  const name = unitNameOf(unit);
  return isTemplate(name) && unit.spec.desiredState === 'loaded' && compileUnit(unit).instances.has(name);
}
