/** The next step of one machine's reboot. All that is known of it is in the Machine, so any leader can take it. */
import { CANCEL_REBOOT } from '../../crd/annotations.ts';
import { type Assignment, isRetired } from '../../crd/assignment.ts';
import { findCondition } from '../../crd/conditions.ts';
import { REBOOT_FEATURE, reportedFeatures } from '../../crd/features.ts';
import { instanceHealth } from '../../crd/health.ts';
import { compareText } from '../../crd/json.ts';
import { isDraining, isMachineReady, isSameBoot, type Machine } from '../../crd/machine.ts';
import { isInPhase, isOpen, isStuck, isUnderWay, type Reboot, type RebootPhase } from '../../crd/reboot.ts';
import type { NodeFacts } from '../../store/backend.ts';

export interface RebootSnapshot {
  readonly machine: Machine;
  /** Why it is not its turn, if it is not. */
  readonly queue: string | undefined;
  readonly assignments: () => readonly Assignment[];
  readonly node: NodeFacts | undefined;
  /** What keeps its node from being as the phase asks: cordoned, emptied or uncordoned. */
  readonly nodeObstacle: string | undefined;
  readonly date: Date;
}

/** Whether the reboot controller has anything to do for it. */
export function isInvolved(machine: Machine): boolean {
  return isOpen(machine.status?.reboot) || hasNewRequest(machine);
}

function hasNewRequest({ spec, status }: Machine): boolean {
  const { request, sentinel } = status?.reboot ?? {};
  const isNew = (value: string | undefined, taken: string | undefined): boolean => Boolean(value) && value !== taken;
  return status?.agent !== undefined && (isNew(spec.reboot, request) || isNew(status.agent.sentinel, sentinel));
}

export function nextReboot(snapshot: RebootSnapshot): Reboot | undefined {
  const { machine, date } = snapshot;
  const { agent, reboot: stored } = machine.status ?? {};
  if (!agent) return stored;
  const now = date.toISOString();
  // A request that comes before the order is served by the same reboot.
  const requests = { request: machine.spec.reboot || stored?.request, sentinel: agent.sentinel ?? stored?.sentinel };
  const bySentinel = requests.request === stored?.request || undefined;
  if (!stored || !isOpen(stored))
    return hasNewRequest(machine)
      ? { phase: 'Queued', requestedAt: now, since: now, bootID: agent.bootID, ...requests, bySentinel }
      : stored;
  const reboot = isInPhase(stored, 'Rebooting', 'Restoring', 'Uncordoning')
    ? stored
    : { ...stored, ...requests, bySentinel: stored.bySentinel && bySentinel };
  // Forgotten, so that the same file counts again: an agent that has just started has yet to look.
  if (reboot.phase === 'Queued' && reboot.bySentinel && !agent.sentinel)
    return { ...reboot, phase: 'Cancelled', message: undefined, since: now, sentinel: undefined };
  const [phase, message] = advance(snapshot, reboot, agent.bootID !== reboot.bootID);
  // Taken as the drain begins, and so before it can have disturbed any.
  const excused = phase === 'Draining' && reboot.phase === 'Queued' ? unready(snapshot, reboot.bootID) : reboot.excused;
  return {
    ...reboot,
    phase,
    message,
    since: phase === reboot.phase ? reboot.since : now,
    excused: isOpen({ ...reboot, phase }) && excused?.length ? excused : undefined,
  };
}

type Progress = readonly [phase: RebootPhase, message?: string | undefined];

function advance(snapshot: RebootSnapshot, reboot: Reboot, rebooted: boolean): Progress {
  const { machine, queue, nodeObstacle } = snapshot;
  const { phase } = reboot;
  if (machine.metadata.annotations?.[CANCEL_REBOOT] === reboot.requestedAt) return ['Cancelled'];
  // Any reboot will do, also one that somebody else has made.
  if (rebooted && phase === 'Queued') return ['Done'];
  if (phase === 'Uncordoning') return nodeObstacle ? [phase, nodeObstacle] : ['Done'];
  if (rebooted) {
    const awaited = whyNotRestored(snapshot, reboot);
    return awaited ? ['Restoring', awaited] : [snapshot.node ? 'Uncordoning' : 'Done'];
  }
  if (phase === 'Rebooting') return [phase, machine.status?.agent?.problem ?? 'waits for the host to come back'];
  const unfit = whyUnfit(machine);
  const drained = findCondition(machine.status, 'Drained');
  if (phase === 'Queued') {
    // The verdict of an earlier drain must not pass for this one's.
    const waiting =
      unfit ?? queue ?? (drained && !isDraining(machine) ? 'waits for an earlier drain to end' : undefined);
    return waiting ? [phase, waiting] : ['Draining'];
  }
  const cleared = drained?.status === 'True' || drained?.reason === 'Stranded';
  const waiting = unfit ?? nodeObstacle ?? (cleared ? undefined : (drained?.message ?? 'waits for the scheduler'));
  return waiting ? [phase, waiting] : [phase === 'Draining' ? 'Evicting' : 'Rebooting'];
}

function whyUnfit(machine: Machine): string | undefined {
  const { agent } = machine.status ?? {};
  if (!reportedFeatures(agent).includes(REBOOT_FEATURE))
    return "its agent is too old to reboot it, or drives a user's manager";
  if (!isMachineReady(machine)) return 'it is not Ready';
  return agent?.hold ? 'its agent distrusts the store' : undefined;
}

function whyNotRestored(snapshot: RebootSnapshot, { excused = [] }: Reboot): string | undefined {
  const { machine, node, nodeObstacle } = snapshot;
  const bootID = machine.status?.agent?.bootID;
  if (!isMachineReady(machine)) return 'it is not Ready';
  const [first, ...others] = unready(snapshot, bootID).filter((name) => !excused.includes(name));
  if (first) return `waits for ${first}${others.length > 0 ? ` and ${others.length} more` : ''} to be Ready`;
  // A node that no kubelet stands behind has no boot to speak of.
  if (node?.bootID && !(node.ready && isSameBoot(bootID, node.bootID))) return 'waits for its node to be Ready';
  return nodeObstacle;
}

function unready({ assignments }: RebootSnapshot, bootID: string | undefined): string[] {
  const isAwaited = (assignment: Assignment): boolean =>
    !isRetired(assignment) &&
    !assignment.spec.suspended &&
    !['Ready', 'Skipped'].includes(instanceHealth(assignment, bootID).state);
  return assignments()
    .flatMap((each) => (isAwaited(each) ? each.spec.unitName : []))
    .sort(compareText);
}

/** Why no further reboot may begin. */
export function whyQueueWaits(machines: readonly Machine[], max: number, date: Date): string | undefined {
  const active = machines.filter(({ status }) => isUnderWay(status?.reboot));
  const stuck = active.find(({ status }) => status?.reboot && isStuck(status.reboot, date));
  if (stuck) return `the queue is stopped: ${stuck.metadata.name} is stuck in the phase ${stuck.status?.reboot?.phase}`;
  // It names no machine, or every step of the queue would rewrite all who wait.
  return active.length >= max ? 'waits its turn (--max-rebooting)' : undefined;
}

export function inTurn(machines: readonly Machine[]): Machine[] {
  const requestedAt = ({ status }: Machine): string => (isOpen(status?.reboot) && status?.reboot?.requestedAt) || '~';
  return machines.toSorted(
    (a, b) => compareText(requestedAt(a), requestedAt(b)) || compareText(a.metadata.name, b.metadata.name),
  );
}
