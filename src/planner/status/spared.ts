/** Whether a machine may reboot with the instances that could not leave it. */
import { compareText } from '../../crd/json.ts';
import type { Round } from '../round/round.ts';
import { healthOf, type Instance } from '../state/instance.ts';
import type { MachineView } from '../state/machine-view.ts';

/**
 * Why a Unit cannot spare what it has there, if one cannot. Machines that began to drain earlier count as down
 * already, so that two are never cleared on the strength of the same instances.
 */
export function whyNotSpared(round: Round, machine: MachineView): string | undefined {
  const { state } = round;
  const isAhead = (other: MachineView | undefined): boolean =>
    other?.facts.reboot !== undefined && !machine.facts.reboot?.imminent && compareTurns(other, machine) < 0;
  const units = new Set(
    [...machine.occupants].flatMap(({ spec, takesRoom }) => (spec.global || !takesRoom ? [] : spec.unit)),
  );
  for (const name of [...units].sort(compareText)) {
    const unitPlan = round.consult(name);
    if (!unitPlan) return `the Unit ${name} is not planned, so its instances here cannot be judged`;
    const { budget, instances } = unitPlan;
    const isServing = (instance: Instance): boolean =>
      healthOf(instance)?.serving === true && instance.current?.takesRoom === true;
    const here = instances.filter((each) => each.machine === machine && isServing(each));
    if (here.length === 0 || budget.mayDisturbAll([...here, ...instances.filter((each) => isAhead(each.machine))]))
      continue;
    const { nextAvailableAt = Infinity, max } = budget;
    state.rebootDueAt = Math.min(state.rebootDueAt, nextAvailableAt);
    return here.length > max
      ? `${here.length} instances of the Unit ${name} cannot leave, and its maxUnavailable is ${max}`
      : `${here[0]?.name} cannot leave, and waits for other instances of its Unit to serve (maxUnavailable)`;
  }
  return undefined;
}

function compareTurns(a: MachineView, b: MachineView): number {
  return compareText(a.facts.reboot?.since ?? '', b.facts.reboot?.since ?? '') || compareText(a.name, b.name);
}
