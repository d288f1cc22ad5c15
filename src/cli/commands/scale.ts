import type { Command } from 'commander';
import { usageError } from '../../config/exit.ts';
import { LIMITS } from '../../crd/limits.ts';
import { UnitKind } from '../../crd/unit.ts';
import { compileUnit } from '../../unit/compile.ts';
import { quote } from '../../unit/error.ts';
import { addUnitWaitOptions, changeUnits } from '../editing.ts';

export function define(command: Command): void {
  command
    .argument('<unit>', "a template's Unit name or systemd name")
    .argument('[replicas]', 'how many instances to run')
    .option('--replicas <count>', 'the same, as kubectl spells it');
  addUnitWaitOptions(command).action((name: string, argument: string | undefined, flags: { replicas?: string }) => {
    const replicas = replicasOf([argument, flags.replicas].filter((each) => each !== undefined));
    return changeUnits(command, [name], {
      kind: UnitKind,
      done: `scaled to ${replicas}`,
      edit: (unit) => {
        const spec = { ...unit.spec, replicas };
        compileUnit({ ...unit, spec });
        return { spec };
      },
    });
  });
}

function replicasOf([text, ...more]: readonly string[]): number {
  if (text === undefined || more.length > 0) throw usageError('give the number of replicas once: scale UNIT 3');
  if (/^[0-9]+$/.test(text) && Number(text) <= LIMITS.instances) return Number(text);
  throw usageError(`replicas must be a whole number from 0 to ${LIMITS.instances}, not ${quote(text)}`);
}
