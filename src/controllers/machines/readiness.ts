import type { Finding } from '../../crd/conditions.ts';
import { compareText } from '../../crd/json.ts';
import { isHeld, isMarkedUnattended, type Lease } from '../../crd/lease.ts';
import { isMachineReady, type Machine, type MachineSpec, type MachineStatus } from '../../crd/machine.ts';
import type { MachineReason } from '../../crd/reasons.ts';
import type { Decoded } from '../../crd/resource.ts';
import { type LivenessState, MASS_SILENCE_PAUSE_SECONDS } from './liveness.ts';

export const AWAITS_TAINTS: Finding<MachineReason> = {
  type: 'Ready',
  status: 'False',
  reason: 'NotJoined',
  message: "its node's taints have yet to be read",
};

/** A Machine's Ready condition. `twins` are the other heartbeating Machines with its machine ID. */
export function judgeReadiness(
  entry: Decoded<MachineSpec, MachineStatus>,
  lease: Lease | undefined,
  liveness: LivenessState,
  twins: readonly Machine[],
): Finding {
  const ready = (status: Finding['status'], reason: MachineReason, message: string): Finding => ({
    type: 'Ready',
    status,
    reason,
    message,
  });
  if (!entry.valid) return ready('False', 'Invalid', entry.problem);
  const machine = entry.object;
  if (lease && isMarkedUnattended(lease))
    return ready('False', 'AgentDown', 'its agent is down, but its node is Ready, so its units run on');
  if (lease && !isHeld(lease)) return ready('False', 'Lost', 'its agent stopped heartbeating, or its host shut down');
  if (!lease || !machine.status?.agent) return ready('False', 'NotJoined', 'no agent has joined under this name');
  if (liveness.state === 'paused') {
    const minutes = MASS_SILENCE_PAUSE_SECONDS / 60;
    return ready(
      'Unknown',
      'MovesPaused',
      `most machines went silent at once, so nothing moves for ${minutes} minutes`,
    );
  }
  const senior = twins.find((twin) => compareSeniority(twin, machine) < 0);
  if (!senior) return ready('True', 'Heartbeating', 'its agent is heartbeating');
  const clash = `${senior.metadata.name} has the same machine ID, ${machine.status.agent.id}`;
  return ready('False', 'DuplicateID', `${clash}; a cloned host needs a new /etc/machine-id`);
}

/** A Machine's Held condition, which it has only while its agent distrusts the store. */
export function judgeHold({ spec, status }: Machine): Finding<MachineReason> | undefined {
  const hold = status?.agent?.hold;
  if (!hold) return undefined;
  return spec.acceptStore === hold.token
    ? { type: 'Held', status: 'True', reason: 'Adopting', message: 'what its host runs is being adopted' }
    : { type: 'Held', status: 'True', reason: 'StoreDistrusted', message: hold.message };
}

function compareSeniority(a: Machine, b: Machine): number {
  return (
    Number(isMachineReady(b)) - Number(isMachineReady(a)) ||
    compareText(a.metadata.creationTimestamp, b.metadata.creationTimestamp) ||
    compareText(a.metadata.name, b.metadata.name)
  );
}
