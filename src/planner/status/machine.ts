import type { Binding } from '../../crd/binding.ts';
import type { Finding } from '../../crd/conditions.ts';
import { compareText } from '../../crd/json.ts';
import type { MachineReason } from '../../crd/reasons.ts';
import type { Progress } from '../placement/adoption.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { MachineView } from '../state/machine-view.ts';

/** The scheduler's part of a Machine's status. */
export interface MachineReport {
  readonly name: string;
  readonly uid: string | undefined;
  readonly generation: number | undefined;
  /** Absent when the machine is not being drained. */
  readonly drained: Finding | undefined;
  /** A request to rebalance that is now carried out. */
  readonly rebalanced: string | undefined;
  readonly bindings: Binding[];
  readonly adopting: string[];
  /** The token of an accepted hold, once nothing is left to adopt. */
  readonly adopted: string | undefined;
}

export function reportMachine(
  state: ClusterState,
  machine: MachineView,
  balanced: boolean,
  adoption: Progress | undefined,
): MachineReport {
  const { uid, generation, draining, rebalance, hold } = machine.facts;
  const drained = draining ? judgeDrain(state, machine) : undefined;
  return {
    name: machine.name,
    uid,
    generation,
    drained,
    rebalanced: balanced ? rebalance : undefined,
    bindings: state.bindings.toStore(machine),
    adopting: adoption?.underway ?? [],
    adopted: hold?.accepted && adoption?.finished ? hold.token : undefined,
  };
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
