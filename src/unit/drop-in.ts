/** What a Unit that is a drop-in may not have, and what it has by default. */
import { DROP_IN_UPDATE, type TrialTerms } from '../crd/drop-in.ts';
import type { UnitSpec } from '../crd/unit.ts';
import { ifUsed } from '../crd/workload.ts';
import { UnitError } from './error.ts';
import type { Rules } from './rules.ts';
import type { Entry } from './syntax.ts';

/** The host runs the unit, so Flotilla neither places it nor supplies its process. */
const NOT_FOR_DROP_INS = ['replicas', 'instances', 'reschedule', 'ports', 'artifacts', 'secrets', 'endpoints'] as const;

/** systemd gives the drop-ins of `user-.slice` to every `user-….slice`. */
export function isPrefix(unitName: string): boolean {
  return /.-\.\w+$/.test(unitName);
}

/** Throws a UnitError. A drop-in is for every machine that passes its rules, unless it names one. */
export function dropInRules(spec: UnitSpec, entries: readonly Entry[], rules: Rules): Rules {
  const refuse = (field: string, why = "the unit is the host's own"): UnitError =>
    new UnitError(`spec.${field}`, `cannot be used with spec.dropIn: ${why}`);
  if (isPrefix(spec.unitName ?? ''))
    throw refuse('unitName', 'it stands for all whose names begin so, and a drop-in is judged by one unit');
  for (const field of NOT_FOR_DROP_INS) if (ifUsed(spec[field]) !== undefined) throw refuse(field);
  if ((spec.onMachineLoss ?? 'move') !== 'move') throw refuse('onMachineLoss');
  if (spec.update?.strategy === 'manual')
    throw refuse('update.strategy', 'a change that is only staged cannot be undone');
  if (rules.machineOf.length > 0 || rules.replaces.length > 0)
    throw refuse('placement', 'MachineOf and Replaces move units');
  if (spec.placement?.global === false && !rules.machineID)
    throw refuse('placement.global', 'false needs machineID, since a drop-in does not move');
  const listen = entries.find(({ section, key }) => section === 'Socket' && key.startsWith('Listen'));
  if (listen)
    throw new UnitError(
      'spec.content',
      `line ${listen.line}: a drop-in cannot change ${listen.key}=: the socket would be deaf until it and its service are restarted`,
    );
  return { ...rules, global: true };
}

export function dropInWarnings(entries: readonly Entry[]): string[] {
  const install = entries.find(({ section }) => section === 'Install');
  return install ? [`line ${install.line}: [Install] has no effect: a drop-in enables nothing`] : [];
}

export function trialTermsOf({ update }: UnitSpec): TrialTerms {
  return {
    minReadySeconds: update?.minReadySeconds ?? DROP_IN_UPDATE.minReadySeconds,
    deadlineSeconds: update?.progressDeadlineSeconds ?? DROP_IN_UPDATE.progressDeadlineSeconds,
  };
}
