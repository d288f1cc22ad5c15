import type { Command } from 'commander';
import { RESTART } from '../../crd/annotations.ts';
import { keyOf } from '../../crd/resource.ts';
import { type Unit, UnitKind } from '../../crd/unit.ts';
import { compileUnit } from '../../unit/compile.ts';
import { defineUnitCommand, requestToken } from '../editing.ts';
import type { WaitFlags } from '../waiting.ts';

export function define(command: Command): void {
  const token = requestToken();
  defineUnitCommand(command, {
    kind: UnitKind,
    done: 'restart requested',
    edit(unit) {
      // Waiting would end in a success that says nothing about a run.
      const pointless = command.opts<WaitFlags>().wait && whyNothingRuns(unit);
      if (pointless) throw new Error(pointless);
      return { annotations: { ...unit.metadata.annotations, [RESTART]: token } };
    },
    caution: whyNothingRuns,
  });
}

function whyNothingRuns(unit: Unit): string | undefined {
  const { spec, status } = unit;
  if ((spec.desiredState ?? 'launched') === 'launched') return undefined;
  const what = `${keyOf(unit)} is ${spec.desiredState}, so a restart does not run it`;
  if (compileUnit(unit).job) return `${what}; use \`flotilla run\``;
  // A service that has a trigger serves while it is idle.
  return status?.serving === 0 && !status.failed ? `${what}; use \`flotilla start\`` : undefined;
}
