import { rescheduleReason } from '../rollout/reschedule.ts';
import type { Round } from '../round/round.ts';
import { type Instance, isUnattended } from '../state/instance.ts';
import { isDisplaced, isGone, isReleased, type MachineView } from '../state/machine-view.ts';
import { MultiMap } from '../state/multimap.ts';
import { type Confinement, confinementOf, isAwayFromData } from './confinement.ts';
import { being, type FilterFailure, lacking, summarize } from './filter-failure.ts';
import { evictionFailure, neighbourFailure, resourceFailure } from './neighbours.ts';
import { Scorer } from './scorer.ts';
import { aliasesOf, featureFailure, schedulableFailure, selectorFailure, taintFailure } from './selectors.ts';

/** An instance as a member of a MachineOf group. */
export interface Member {
  readonly instance: Instance;
  /** Targets that are planned with it. */
  readonly targets: Member[];
  /** Targets that stay where they are, such as global units: it must be on a machine that runs them. */
  readonly fixedTargets: string[];
  /** A target that does not run anywhere. */
  missing: string | undefined;
}

const LACKS_DATA = lacking('its data', { general: false });

/** Judges machines for groups of instances, during one round. */
export class Feasibility {
  readonly #round: Round;
  readonly #scorers = new Map<string, Scorer>();
  readonly #explanations = new Map<string, string>();
  #aliases: MultiMap<MachineView> | undefined;

  constructor(round: Round) {
    this.#round = round;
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
    if (pin !== undefined) return this.#named(pin).find((machine) => !judge(machine));

    const lead = group.find(({ instance }) => instance.rules.spreadBy.length > 0)?.instance;
    const spread = lead && this.#round.planOf(lead).spread;
    // An instance does not crowd the place that it is leaving.
    spread?.shift(lead?.machine, undefined);
    const plans = mayStack ? [] : group.map(({ instance }) => this.#round.planOf(instance));
    const replicated = [...new Set(plans)].flatMap((plan) => (plan.instances.length > 1 ? plan.spread : []));
    const best = this.#scorer(group, spread?.keys ?? []).best(this.#shapeOf(group), { spread, replicated }, judge);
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
    const unplaced = group.every(({ instance }) => !instance.current);
    const key = selectorOf(group) + this.#shapeOf(group) + group.map(({ instance }) => instance.rules.machineID);
    const known = unplaced ? this.#explanations.get(key) : undefined;
    if (known) return known;
    const failures = this.#round.machines().flatMap((machine) => this.failureOn(group, machine) ?? []);
    const explanation = summarize(failures);
    if (unplaced && failures.every(({ general }) => general)) this.#explanations.set(key, explanation);
    return explanation;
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

  #scorer(group: readonly Member[], spreadKeys: readonly string[]): Scorer {
    const key = selectorOf(group) + JSON.stringify(spreadKeys);
    let scorer = this.#scorers.get(key);
    if (!scorer) {
      const open = [...this.#round.state.machines.values()].filter(
        (machine) =>
          !schedulableFailure(machine) && group.every(({ instance }) => !selectorFailure(instance.rules, machine)),
      );
      scorer = new Scorer(open, spreadKeys);
      this.#scorers.set(key, scorer);
    }
    return scorer;
  }

  #shapeOf(group: readonly Member[]): string {
    return JSON.stringify(
      group.map(({ instance, fixedTargets }) => {
        const { reschedule, rollout } = this.#round.planOf(instance);
        const avoids = reschedule.avoided.size > 0;
        const { rules, unit } = instance;
        return [
          rules.conflicts,
          unit.resources,
          instance.ports,
          instance.paths,
          rollout.features,
          fixedTargets,
          avoids && unit.name,
        ];
      }),
    );
  }

  #named(alias: string): MachineView[] {
    if (!this.#aliases) {
      this.#aliases = new MultiMap();
      for (const machine of this.#round.machines())
        for (const each of aliasesOf(machine)) this.#aliases.add(each, machine);
    }
    return [...this.#aliases.get(alias)];
  }
}

function selectorOf(group: readonly Member[]): string {
  return JSON.stringify(
    group.map(({ instance: { rules } }) => [rules.machineMetadata, rules.matchExpressions, rules.tolerations]),
  );
}

function fixedTargetFailure(fixedTargets: readonly string[], machine: MachineView): FilterFailure | undefined {
  const absent = fixedTargets.find((name) => !machine.runs(name));
  return absent === undefined ? undefined : lacking(`${absent}, which it must run beside`);
}
