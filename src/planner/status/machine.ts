import type { Finding } from '../../crd/conditions.ts';
import { compareText } from '../../crd/json.ts';
import type { MachineReason } from '../../crd/reasons.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { MachineView } from '../state/machine-view.ts';

/** The scheduler's part of a Machine's status. */
export interface MachineReport {
  readonly name: string;
  readonly generation: number | undefined;
  /** Absent when the machine is not being drained. */
  readonly drained: Finding | undefined;
  /** A request to rebalance that is now carried out. */
  readonly rebalanced: string | undefined;
}

export function reportMachine(state: ClusterState, machine: MachineView, balanced: boolean): MachineReport {
  const { generation, draining, rebalance } = machine.facts;
  const drained = draining ? judgeDrain(state, machine) : undefined;
  return { name: machine.name, generation, drained, rebalanced: balanced ? rebalance : undefined };
}

function judgeDrain(state: ClusterState, machine: MachineView): Finding<MachineReason> {
  const present = [...machine.occupants]
    .filter(({ takesRoom }) => takesRoom)
    .sort((a, b) => compareText(a.name, b.name));
  const stays = ({ spec, retired }: AssignmentView): boolean =>
    !retired && (spec.global === true || spec.onMachineLoss === 'wait');
  const remaining = present.filter((view) => !stays(view));
  const [first] = remaining;
  if (!first) {
    const message = present.length > 0 ? `only global and wait units remain (${present.length})` : 'no units remain';
    return { type: 'Drained', status: 'True', reason: 'Drained', message };
  }
  const { unit, unitName } = first.spec;
  const cause = state.requeue(unit)?.pendingReasons.get(unitName)?.message;
  const why = first.retired
    ? 'is stopping'
    : (cause ?? (first.assignment.status?.job ? 'is a job that still runs' : 'cannot be moved yet'));
  return {
    type: 'Drained',
    status: 'False',
    reason: 'Draining',
    message: `${remaining.length} left; ${unitName} ${why}`,
  };
}
