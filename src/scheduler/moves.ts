/** Getting a group from where it is to where it should be, within each Unit's pace. */
import type { AssignmentSpec } from '../crd/assignment.ts';
import { slotAssignmentName } from '../unit/object-names.ts';
import { newSpec, strictestPolicy } from './assignment-spec.ts';
import { type Instance, isDown, isJobRun, isJobUnderway, isTriggeredJobUnderway, type Note } from './instance.ts';
import type { Round } from './round.ts';
import type { MachineView } from './state/machine-view.ts';
import type { Placed } from './state/placed.ts';
import { isGone } from './sweep.ts';

/** Returns whether the group is on its way; otherwise its members' notes say what they wait for. */
export function bring(round: Round, group: readonly Instance[], to: MachineView, why: string): boolean {
  const policy = strictestPolicy(group);
  const movers = group.filter(({ machine }) => machine && machine !== to);
  const arriving = group.filter(({ machine }) => machine !== to);
  const overlap = policy === 'move' && !movers.some((each) => isJobRun(each.unit) || isTriggeredJobUnderway(each));
  const hold = (note: Note): boolean => {
    for (const instance of arriving) instance.note = note;
    return false;
  };
  const reserve = (): void => {
    for (const instance of arriving) {
      const roster = round.rosterOf(instance);
      round.reserve(to, newSpec(roster, instance, to.name, policy));
      roster.spread.shift(instance.machine, to);
    }
  };

  const midMove = movers.filter(({ predecessor }) => predecessor);
  if (midMove.length > 0) {
    for (const instance of midMove) abandonMove(round, instance, why);
    return hold({ reason: 'Moving', message: `changes course: ${why}` });
  }
  const leftover = arriving.filter(({ holder }) => overlap || !holder).flatMap(({ leftovers }) => leftovers)[0];
  if (leftover) {
    reserve();
    return hold(leftoverNote(round, leftover));
  }
  const harm = overlap ? undefined : harmOfStopping(round, arriving);
  if (harm) return hold({ reason: 'Moving', message: `${harm} before it moves: ${why}`, harmless: true });
  const permitted = (instance: Instance): boolean => {
    const { pace } = round.rosterOf(instance);
    return (
      (instance.machine && isGone(instance.machine)) ||
      (overlap ? pace.mayOverlap(instance) : pace.mayDisturb(instance))
    );
  };
  if (!movers.every(permitted)) {
    return hold({ reason: 'Moving', message: `waits its turn to move (maxUnavailable): ${why}`, harmless: true });
  }

  if (overlap || movers.length === 0) {
    for (const instance of arriving) place(round, instance, group, to, why);
    return true;
  }
  reserve();
  for (const instance of movers) {
    round.rosterOf(instance).pace.disturb(instance);
    vacate(round, instance, why, to);
  }
  hold({ reason: 'Moving', message: `stops before it moves: ${why}` });
  return true;
}

/** What a group that has to stop before it moves should wait for. */
function harmOfStopping(round: Round, arriving: readonly Instance[]): string | undefined {
  if (arriving.some(({ machine }) => machine && isGone(machine))) return undefined;
  const job = arriving.find((each) => isJobUnderway(each) || isTriggeredJobUnderway(each));
  if (job) return `waits for ${job.name} to end`;
  // It could not start again. But a group that is not well where it is may be what its dependency waits for.
  if (arriving.some((instance) => instance.misplaced || isDown(instance))) return undefined;
  return arriving.map((instance) => round.rosterOf(instance).dependency).find(Boolean)?.message;
}

/** A Unit is not Ready while it moves, so a member that depends on another cannot wait for that: it runs on as it is. */
function carriedOver(round: Round, instance: Instance, group: readonly Instance[]): Partial<AssignmentSpec> {
  const { unit, predecessor } = instance;
  if (!predecessor || !round.rosterOf(instance).dependency) return {};
  const needed = unit.spec.dependsOn?.map((reference) => round.state.units.resolve(reference));
  const { desiredState, revision, restart } = predecessor.spec;
  return group.some((member) => needed?.includes(member.unit)) ? { desiredState, revision, restart } : {};
}

function place(round: Round, instance: Instance, group: readonly Instance[], to: MachineView, why: string): void {
  const roster = round.rosterOf(instance);
  const { name, holder: old, machine: from } = instance;
  const first = slotAssignmentName(name, 0);
  if (old && from && !isDown(instance) && !isGone(from)) {
    instance.predecessor = old;
    roster.pace.overlap(instance);
  } else {
    vacate(round, instance, why, to);
    roster.pace.disturb(instance);
  }
  const spec = {
    ...newSpec(roster, instance, to.name, strictestPolicy(group)),
    ...carriedOver(round, instance, group),
    succeeds: old?.assignment.metadata.uid,
  };
  instance.holder = round.create(old?.name === first ? slotAssignmentName(name, 1) : first, spec, why);
  instance.machine = to;
  instance.misplaced = false;
  roster.spread.shift(from, to);
}

/** Retires an instance's Assignment. */
export function vacate(round: Round, instance: Instance, why: string, to?: MachineView): void {
  const { holder, unit } = instance;
  if (!holder) return;
  // Whatever held it in a `wait` group has let it go, so its own Assignment needs no release.
  const onMachineLoss = holder.spec.onMachineLoss === 'wait' ? unit.onMachineLoss : holder.spec.onMachineLoss;
  instance.leftovers.push(round.update(holder, { desiredState: 'inactive', onMachineLoss }, why, to?.name));
  instance.holder = undefined;
  instance.machine = undefined;
}

/** Frees a slot: the copy on the old machine stays if it still serves. */
function abandonMove(round: Round, instance: Instance, why: string): void {
  const { predecessor } = instance;
  if (!predecessor) return;
  const origin = round.state.machine(predecessor.spec.machine);
  if (origin.lost || isGone(origin)) {
    instance.leftovers.push(round.retire(predecessor, why));
  } else {
    vacate(round, instance, why);
    instance.holder = predecessor;
    instance.machine = origin;
    instance.misplaced = true;
  }
  instance.predecessor = undefined;
}

/** Ends the overlap of a move: the old copies stop together, once every new one has proved itself. */
export function handOver(round: Round, group: readonly Instance[]): void {
  const moving = group.filter(({ predecessor }) => predecessor);
  const arrived = moving.every((instance) => round.rosterOf(instance).pace.isAvailable(instance));
  for (const instance of moving) {
    const { predecessor, unit, machine } = instance;
    if (!predecessor || unit.spec.suspend) continue;
    const origin = round.state.machine(predecessor.spec.machine);
    if (arrived || origin.lost || isGone(origin) || unit.desiredState !== 'launched') {
      const retired = round.update(
        predecessor,
        { desiredState: 'inactive' },
        `it now runs on ${machine?.name}`,
        machine?.name,
      );
      instance.leftovers.push(retired);
      instance.predecessor = undefined;
    } else {
      instance.note ??= {
        reason: 'Moving',
        message: `stays on ${origin.name} until its copy on ${machine?.name} is Ready`,
      };
    }
  }
}

function leftoverNote({ state }: Round, { spec }: Placed): Note {
  const { machine, onMachineLoss, fenceGraceSeconds } = spec;
  if (!state.machine(machine).lost)
    return { reason: 'Moving', message: `waits for its old copy on ${machine} to stop` };
  if (onMachineLoss === 'wait') {
    return {
      reason: 'MachineLost',
      message: `its old copy may still run on ${machine}, which is lost; release it to go on`,
    };
  }
  return {
    reason: 'Moving',
    message: `waits until ${machine}, which is lost, ${fenceGraceSeconds ? 'has fenced its old copy' : 'is given up'}`,
  };
}
