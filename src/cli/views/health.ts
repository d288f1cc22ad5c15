import { RESTART } from '../../crd/annotations.ts';
import { type Condition, findCondition, type Health } from '../../crd/conditions.ts';
import { isCordoned, isMachineReady, type Machine } from '../../crd/machine.ts';
import { decode, type Resource } from '../../crd/resource.ts';
import { UnitKind } from '../../crd/unit.ts';

export const INVALID = 'Invalid';

export const UNSEEN: Health = {
  state: 'working',
  reason: 'Unobserved',
  message: 'waiting for a controller to see the latest change',
};

type Judged = Resource<unknown, { observedGeneration?: number | undefined; conditions?: Condition[] | undefined }>;

/** What the conditions say, if they are about the present spec. */
export function healthOf({ metadata, status }: Judged): Health {
  const ready = findCondition(status, 'Ready');
  if (!ready || status?.observedGeneration !== metadata.generation) return UNSEEN;
  const stalled = findCondition(status, 'Stalled');
  if (stalled?.status === 'True') return { state: 'stalled', reason: stalled.reason, message: stalled.message };
  return { state: ready.status === 'True' ? 'ready' : 'working', reason: ready.reason, message: ready.message };
}

export function unitHealth(resource: Resource): Health {
  const decoded = decode(UnitKind, resource);
  if (!decoded.valid) return { state: 'stalled', reason: INVALID, message: decoded.problem };
  const { metadata, status } = decoded.object;
  const health = healthOf(decoded.object);
  // A restart request leaves the generation as it is, so the status names the one that it accounts for.
  const behind = (status?.scheduling?.restart ?? '') !== (metadata.annotations?.[RESTART] ?? '');
  return behind && health.reason !== INVALID ? UNSEEN : health;
}

/** Such as `Ready`, `Lost` or `Ready,Cordoned`. */
export function machineState(machine: Machine): string {
  const { spec, status } = machine;
  const down = status?.agent ? (findCondition(status, 'Ready')?.reason ?? 'Unknown') : 'NotJoined';
  const drain = drainedCondition(machine)?.status === 'True' ? 'Drained' : 'Draining';
  const words = [
    isMachineReady(machine) ? 'Ready' : down,
    spec.drain ? drain : isCordoned(machine) && 'Cordoned',
    spec.leave && 'Leaving',
    status?.agent?.hold && 'Holding',
  ];
  return words.filter(Boolean).join(',');
}

export function drainedCondition({ metadata, status }: Machine): Condition | undefined {
  const drained = findCondition(status, 'Drained');
  return drained?.observedGeneration === metadata.generation ? drained : undefined;
}
