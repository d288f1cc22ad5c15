import type { Instance } from './instance.ts';
import { being, lacking, type Misfit, summarize } from './misfit.ts';
import { evictionMisfit, neighbourMisfit, resourceMisfit } from './neighbours.ts';
import { Ranking } from './ranking.ts';
import type { Round } from './round.ts';
import { aliasesOf, closedMisfit, selectorMisfit } from './selectors.ts';
import { setbackOf } from './setbacks.ts';
import type { MachineView } from './state/machine-view.ts';
import { MultiMap } from './state/multimap.ts';
import { isGone, isReleased } from './sweep.ts';

/** An instance as a member of a MachineOf group. */
export interface Member {
  readonly instance: Instance;
  /** Targets that are planned with it. */
  readonly targets: Member[];
  /** Targets that stay where they are, such as global units: it must be on a machine that runs them. */
  readonly fixtures: string[];
  /** A target that does not run anywhere. */
  missing: string | undefined;
}

/** Judges machines for groups of instances, during one round. */
export class Finder {
  readonly #round: Round;
  readonly #rankings = new Map<string, Ranking>();
  readonly #explanations = new Map<string, string>();
  #aliases: MultiMap<MachineView> | undefined;

  constructor(round: Round) {
    this.#round = round;
  }

  /** The rule that a member breaks by being on its machine. Nothing is held against a machine that may be misread. */
  brokenRule({ instance, fixtures }: Member): Misfit | undefined {
    const { holder, machine, rules } = instance;
    if (!holder || !machine) return undefined;
    if (isGone(machine)) return being(machine.facts.leaving ? 'leaving' : 'deleted');
    if (!machine.live) return undefined;
    return (
      selectorMisfit(rules, machine) ??
      fixtureMisfit(fixtures, machine) ??
      evictionMisfit(this.#round.state, instance, holder, machine)
    );
  }

  /** Why this machine does not suit the whole group, whether its members are there already or not. */
  misfit(group: readonly Member[], machine: MachineView): Misfit | undefined {
    let passing: Misfit | undefined;
    for (const member of group) {
      const here = member.instance.machine === machine;
      const misfit = here
        ? (this.brokenRule(member) ?? this.#reasonToLeave(member.instance))
        : this.#barrier(member, machine);
      if (misfit && !misfit.passing) return here ? { ...misfit, general: false } : misfit;
      passing ??= misfit;
    }
    if (!machine.live) return passing;
    const room = resourceMisfit(
      group.map(({ instance }) => instance),
      machine,
    );
    return room ?? passing;
  }

  /** The best machine for the group, other than `except`. */
  best(group: readonly Member[], except?: MachineView): MachineView | undefined {
    const judge = (machine: MachineView): Misfit | undefined =>
      machine === except ? being('where it is', { general: false }) : this.misfit(group, machine);
    const pin = group.find(({ instance }) => instance.rules.machineID !== undefined)?.instance.rules.machineID;
    if (pin !== undefined) return this.#named(pin).find((machine) => !judge(machine));

    const lead = group.find(({ instance }) => instance.rules.spreadBy.length > 0)?.instance;
    const spread = lead && this.#round.rosterOf(lead).spread;
    // An instance does not crowd the place that it is leaving.
    spread?.shift(lead?.machine, undefined);
    const best = this.#ranking(group, spread?.keys ?? []).best(this.#shapeOf(group), spread, judge);
    spread?.shift(undefined, lead?.machine);
    return best;
  }

  /** Why no machine suits, rule by rule. */
  explain(group: readonly Member[]): string {
    const unplaced = group.every(({ instance }) => !instance.holder);
    const key = selectorOf(group) + this.#shapeOf(group) + group.map(({ instance }) => instance.rules.machineID);
    const known = unplaced ? this.#explanations.get(key) : undefined;
    if (known) return known;
    const misfits = this.#round.machines().flatMap((machine) => this.misfit(group, machine) ?? []);
    const explanation = summarize(misfits);
    if (unplaced && misfits.every(({ general }) => general)) this.#explanations.set(key, explanation);
    return explanation;
  }

  #barrier({ instance, fixtures }: Member, machine: MachineView): Misfit | undefined {
    const closed = closedMisfit(machine);
    if (closed && !closed.passing) return closed;
    const avoided = this.#round.rosterOf(instance).setbacks.avoided.get(machine.name);
    return (
      selectorMisfit(instance.rules, machine) ??
      fixtureMisfit(fixtures, machine) ??
      (avoided && { one: avoided.reason, many: 'refused it or saw it fail', general: true }) ??
      neighbourMisfit(instance, machine) ??
      closed
    );
  }

  #reasonToLeave(instance: Instance): Misfit | undefined {
    const { holder, machine, unit } = instance;
    if (!holder || !machine) return undefined;
    const tolerable = { tolerable: true };
    if (machine.lost) return being('lost', tolerable);
    if (!machine.live) return undefined;
    if (machine.facts.draining) return being('draining', tolerable);
    if (unit.onMachineLoss === 'wait' && isReleased(holder, machine)) return being('where it was released', tolerable);
    const { setbacks, rollout } = this.#round.rosterOf(instance);
    // Under a revert, the revision is to blame and not the machine.
    const setback = setbacks.avoided.has(machine.name) && !rollout.reverting ? setbackOf(instance) : undefined;
    return setback === undefined ? undefined : { one: setback, many: 'refused it or saw it fail', ...tolerable };
  }

  #ranking(group: readonly Member[], spreadKeys: readonly string[]): Ranking {
    const key = selectorOf(group) + JSON.stringify(spreadKeys);
    let ranking = this.#rankings.get(key);
    if (!ranking) {
      const open = [...this.#round.state.machines.values()].filter(
        (machine) => !closedMisfit(machine) && group.every(({ instance }) => !selectorMisfit(instance.rules, machine)),
      );
      ranking = new Ranking(open, spreadKeys);
      this.#rankings.set(key, ranking);
    }
    return ranking;
  }

  #shapeOf(group: readonly Member[]): string {
    return JSON.stringify(
      group.map(({ instance, fixtures }) => {
        const avoids = this.#round.rosterOf(instance).setbacks.avoided.size > 0;
        return [instance.rules.conflicts, instance.unit.resources, fixtures, avoids && instance.unit.name];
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
  return JSON.stringify(group.map(({ instance: { rules } }) => [rules.machineMetadata, rules.matchExpressions]));
}

function fixtureMisfit(fixtures: readonly string[], machine: MachineView): Misfit | undefined {
  const absent = fixtures.find((name) => !machine.runs(name));
  return absent === undefined ? undefined : lacking(`${absent}, which it must run beside`);
}
