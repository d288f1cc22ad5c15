/** The rules that look at a machine alone, and not at what runs on it. */

import { CHANGES_FEATURE, missingFeature, PODMAN_FEATURE, QUADLET_FEATURE } from '../../crd/features.ts';
import { machineAliases } from '../../crd/machine.ts';
import { formatTaint, tolerates } from '../../crd/taint.ts';
import type { MatchExpression } from '../../crd/unit.ts';
import { type Rules, toNumber } from '../../unit/rules.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { MachineView } from '../state/machine-view.ts';
import { being, type FilterFailure, lacking } from './filter-failure.ts';

export function selectorFailure(rules: Rules, machine: MachineView): FilterFailure | undefined {
  const { machineID, machineMetadata, matchExpressions } = rules;
  if (machineID !== undefined && !machineAliases(machine.name, machine.facts.id).includes(machineID))
    return being(`not the machine ${machineID}`);
  for (const key in machineMetadata) {
    const values = machineMetadata[key] ?? [];
    const value = machine.metadata(key);
    if (value === undefined || !values.includes(value)) return lacking(`${key}=${values.join('|')}`);
  }
  const failed = matchExpressions.find((expression) => !passes(expression, machine.metadata(expression.key)));
  if (!failed) return taintFailure(rules, machine, 'NoExecute');
  const test = [failed.key, failed.operator, failed.values?.join('|')].filter(Boolean).join(' ');
  return { one: `fails "${test}"`, many: `fail "${test}"`, general: true };
}

/** `NoExecute` is a rule like any other. `NoSchedule` only keeps newcomers away, as a cordon does. */
export function taintFailure(
  { tolerations }: Pick<Rules, 'tolerations'>,
  { facts }: MachineView,
  effect: 'NoSchedule' | 'NoExecute',
): FilterFailure | undefined {
  const taint = facts.taints?.find((each) => each.effect === effect && !tolerations?.some((t) => tolerates(t, each)));
  if (!taint) return undefined;
  const what = `the taint ${formatTaint(taint)}`;
  return { one: `has ${what}`, many: `have ${what}`, general: true, passing: effect === 'NoSchedule' };
}

function passes({ operator, values = [] }: MatchExpression, value: string | undefined): boolean {
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'Gt':
      return (toNumber(value) ?? Number.NaN) > Number(values[0]);
    case 'Lt':
      return (toNumber(value) ?? Number.NaN) < Number(values[0]);
  }
}

/** An agent that lacks a feature would run only part of the Unit. What it runs already is no reason to move. */
export function featureFailure({ features }: Rollout, { facts }: MachineView): FilterFailure | undefined {
  const missing = missingFeature(features, facts.features);
  if (missing === undefined) return undefined;
  return lacking(LACKS.get(missing) ?? `an agent that supports spec.${missing}`);
}

const LACKS = new Map([
  [CHANGES_FEATURE, 'an agent that supports templates for sockets'],
  [QUADLET_FEATURE, 'an agent that supports Quadlet files'],
  [PODMAN_FEATURE, 'Podman 4.4 or later'],
]);

/** Why the machine takes no new instances, whatever their rules. */
export function schedulableFailure({ facts }: MachineView): FilterFailure | undefined {
  if (facts.liveness !== 'live') return being(facts.liveness === 'lost' ? 'lost' : 'not Ready');
  if (facts.leaving) return being('leaving');
  if (facts.draining) return being('draining');
  if (facts.cordoned) return being('cordoned', { passing: true });
  return facts.restarting
    ? { one: 'is restarting its agent', many: 'are restarting their agents', general: true, passing: true }
    : undefined;
}
