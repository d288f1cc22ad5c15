import { rescheduleReason } from '../rollout/reschedule.ts';
import type { Round } from '../round/round.ts';
import { type Instance, isUnattended } from '../state/instance.ts';
import { inNameOrder } from '../state/machine-index.ts';
import { isDisplaced, isGone, isReleased, type MachineView } from '../state/machine-view.ts';
import { type Confinement, confinementOf, isAwayFromData } from './confinement.ts';
import { being, type FilterFailure, lacking, Tally } from './filter-failure.ts';
import type { Member } from './groups.ts';
import { evictionFailure, neighbourFailure, resourceFailure } from './neighbours.ts';
import { Scorer } from './scorer.ts';
import { featureFailure, schedulableFailure, selectorFailure, taintFailure } from './selectors.ts';
import { type Shape, Shapes } from './shapes.ts';

const LACKS_DATA = lacking('its data', { general: false });

/** Machines in all scorers together. With `%i` in a selector, every instance has a scorer of its own. */
const MAX_SCORED = 200_000;
/** Past so many in a round, groups that are placed and alike share an explanation, which may be off by their machines. */
const MAX_OWN_EXPLANATIONS = 100;

/** Judges machines for groups of instances, during one round. */
export class Feasibility {
  readonly #round: Round;
  readonly #scorers = new Map<string, Scorer>();
  readonly #explanations = new Map<string, string>();
  readonly #shapes: Shapes;
  #scored = 0;
  #explained = 0;
  #closed: MachineView[] | undefined;

  constructor(round: Round) {
    this.#round = round;
    this.#shapes = new Shapes(round);
  }

  /** The rule that a member breaks by being on its machine. Nothing is held against a machine that may be misread. */
  brokenRule({ instance, fixedTargets }: Member): FilterFailure | undefined {
    const { current, machine, rules } = instance;
    if (!current || !machine) return undefined;
    if (isGone(machine)) return being(machine.facts.leaving ? 'leaving' : 'deleted');
    if (!machine.live) return undefined;
    if (isAwayFromData(this.#round.state, instance)) return LACKS_DATA;
    return (
      selectorFailure(rules, machine) ??
      fixedTargetFailure(fixedTargets, machine) ??
      evictionFailure(this.#round.state, instance, current, machine)
    );
  }

  /** Why this machine does not suit the whole group, whether its members are there already or not. */
  failureOn(group: readonly Member[], machine: MachineView): FilterFailure | undefined {
    let passing: FilterFailure | undefined;
    for (const member of group) {
      const here = member.instance.machine === machine;
      const failure = here
        ? (this.brokenRule(member) ?? this.#reasonToLeave(member.instance))
        : this.#filter(member, machine);
      if (failure && !failure.passing) return here ? { ...failure, general: false } : failure;
      passing ??= failure;
    }
    if (!machine.live) return passing;
    const room = resourceFailure(
      group.map(({ instance }) => instance),
      machine,
    );
    return room ?? passing;
  }

  /** The best machine for the group, other than `except`. With `mayStack`, its Units' other instances do not count. */
  best(group: readonly Member[], except?: MachineView, { mayStack = false } = {}): MachineView | undefined {
    const judge = (machine: MachineView): FilterFailure | undefined =>
      machine === except ? being('where it is', { general: false }) : this.failureOn(group, machine);
    const confined = this.confinement(group);
    if (confined) return confined.home && !judge(confined.home) ? confined.home : undefined;
    const pin = group.find(({ instance }) => instance.rules.machineID !== undefined)?.instance.rules.machineID;
    if (pin !== undefined) return this.#round.state.machineIndex.named(pin).find((machine) => !judge(machine));

    const lead = group.find(({ instance }) => instance.rules.spreadBy.length > 0)?.instance;
    const spread = lead && this.#round.planOf(lead).spread;
    // An instance does not crowd the place that it is leaving.
    spread?.shift(lead?.machine, undefined);
    const plans = mayStack ? [] : group.map(({ instance }) => this.#round.planOf(instance));
    const replicated = [...new Set(plans)].flatMap((plan) => (plan.instances.length > 1 ? plan.spread : []));
    const shape = this.#shapes.of(group);
    const best = this.#scorer(shape, spread?.keys ?? []).best(shape, { spread, replicated }, judge);
    spread?.shift(undefined, lead?.machine);
    return best;
  }

  /** That of the first member which has one. */
  confinement(group: readonly Member[]): (Confinement & { readonly instance: Instance }) | undefined {
    for (const { instance } of group) {
      const confined = confinementOf(this.#round, instance);
      if (confined) return { ...confined, instance };
    }
    return undefined;
  }

  /** Why no machine suits, rule by rule. */
  explain(group: readonly Member[]): string {
    const home = group.find(({ instance }) => instance.machine)?.instance.machine;
    const pins = group.map(({ instance }) => instance.rules.machineID);
    const key = `${this.#shapes.of(group).key} ${pins} ${home ? `at home ${this.failureOn(group, home)?.many}` : ''}`;
    const known = !home || ++this.#explained > MAX_OWN_EXPLANATIONS ? this.#explanations.get(key) : undefined;
    if (known) return known;
    const tally = new Tally();
    let general = true;
    for (const [machine, count] of this.#witnesses(group)) {
      const failure = this.failureOn(group, machine);
      if (failure) tally.add(failure, count);
      general &&= !failure || machine === home || failure.general === true;
    }
    const explanation = tally.toString();
    if (general) this.#explanations.set(key, explanation);
    return explanation;
  }

  /** The machines in name order, each with how many it speaks for. One does for all that fail the first test alike. */
  #witnesses([first]: readonly Member[]): [MachineView, number][] {
    const { machineIndex } = this.#round.state;
    const { all } = machineIndex;
    const lead = first && !confinementOf(this.#round, first.instance) ? first.instance : undefined;
    const candidates = lead ? machineIndex.candidatesFor(lead.rules) : all;
    if (candidates === all) return all.map((machine) => [machine, 1]);
    this.#closed ??= all.filter(isClosed);
    const own = lead?.machine?.facts.exists ? [lead.machine] : [];
    const special = new Set([...candidates, ...this.#closed, ...own]);
    const speaker = all.find((machine) => !special.has(machine));
    return inNameOrder([...special, ...(speaker ? [speaker] : [])]).map((machine) => [
      machine,
      machine === speaker ? all.length - special.size : 1,
    ]);
  }

  #filter({ instance, fixedTargets }: Member, machine: MachineView): FilterFailure | undefined {
    const confined = confinementOf(this.#round, instance);
    if (confined && confined.home !== machine) return LACKS_DATA;
    const closed = schedulableFailure(machine) ?? taintFailure(instance.rules, machine, 'NoSchedule');
    if (closed && !closed.passing) return closed;
    const { reschedule, rollout } = this.#round.planOf(instance);
    const avoided = reschedule.avoided.get(machine.name);
    return (
      selectorFailure(instance.rules, machine) ??
      featureFailure(rollout, machine) ??
      fixedTargetFailure(fixedTargets, machine) ??
      (avoided && { one: avoided.reason, many: 'refused it or saw it fail', general: true }) ??
      neighbourFailure(instance, machine) ??
      closed
    );
  }

  #reasonToLeave(instance: Instance): FilterFailure | undefined {
    const { current, machine, unit } = instance;
    if (!current || !machine) return undefined;
    const tolerable = { tolerable: true };
    if (machine.lost && !isUnattended(instance)) return being('lost', tolerable);
    if (!machine.live) return undefined;
    if (machine.facts.draining) return being('draining', tolerable);
    const released = unit.onMachineLoss === 'wait' && isReleased(current, machine);
    // The host that it was released from is not the one that has the name now.
    if (released && !isDisplaced(current, machine)) return being('where it was released', tolerable);
    const { reschedule, rollout } = this.#round.planOf(instance);
    // Under a revert, the revision is to blame and not the machine.
    const reason =
      reschedule.avoided.has(machine.name) && rollout.state !== 'reverting' ? rescheduleReason(instance) : undefined;
    return reason === undefined ? undefined : { one: reason, many: 'refused it or saw it fail', ...tolerable };
  }

  #scorer({ selector, rules }: Shape, spreadKeys: readonly string[]): Scorer {
    const key = `${selector} ${spreadKeys.length > 0 ? JSON.stringify(spreadKeys) : ''}`;
    let scorer = this.#scorers.get(key);
    if (!scorer) {
      const { machineIndex } = this.#round.state;
      const narrowing = rules.find(({ machineMetadata }) => Object.keys(machineMetadata).length > 0);
      const open = (narrowing ? machineIndex.candidatesFor(narrowing) : machineIndex.all).filter(
        (machine) => !schedulableFailure(machine) && rules.every((each) => !selectorFailure(each, machine)),
      );
      this.#scored += open.length;
      if (this.#scored > MAX_SCORED) {
        this.#scorers.clear();
        this.#scored = open.length;
      }
      scorer = new Scorer(open, spreadKeys);
      this.#scorers.set(key, scorer);
    }
    return scorer;
  }
}

/** Whether it is turned down before any rule is looked at. */
function isClosed(machine: MachineView): boolean {
  const failure = schedulableFailure(machine);
  return failure !== undefined && !failure.passing;
}

function fixedTargetFailure(fixedTargets: readonly string[], machine: MachineView): FilterFailure | undefined {
  const absent = fixedTargets.find((name) => !machine.runs(name));
  return absent === undefined ? undefined : lacking(`${absent}, which it must run beside`);
}
