import type { Amounts } from '../../crd/quantity.ts';
import type { Rules } from '../../unit/rules.ts';
import type { Round } from '../round/round.ts';
import type { Instance } from '../state/instance.ts';
import type { ValidUnit } from '../state/unit-view.ts';
import type { Member } from './groups.ts';

/** Groups of one shape are kept off the same machines for the same `general` reasons. */
export interface Shape {
  /** Stands for the rules that look at a machine alone, but for MachineID. */
  readonly selector: string;
  /** Those rules, each once. */
  readonly rules: readonly Rules[];
  /** Stands for all else. */
  readonly key: string;
  /** The resources of all members together. */
  readonly demand: Readonly<Record<keyof Amounts, number>>;
}

interface Known {
  readonly rules: Rules;
  readonly selector: number;
  readonly key: number;
}

/** Tells the shapes of groups, during one round. */
export class Shapes {
  readonly #round: Round;
  readonly #numbers = new Map<string, number>();
  /** The last instance of each Unit. The next has the same lists, unless they have specifiers. */
  readonly #last = new Map<ValidUnit, Known>();

  constructor(round: Round) {
    this.#round = round;
  }

  of(group: readonly Member[]): Shape {
    const demand = { cpuMillis: 0, memoryBytes: 0, diskBytes: 0 };
    const selectors = new Map<number, Rules>();
    let key = '';
    for (const { instance, fixedTargets } of group) {
      const known = this.#known(instance);
      const { resources } = instance.unit;
      selectors.set(known.selector, known.rules);
      // Other units' rules tell instances apart only by the globs that match their names.
      const matching = this.#round.state.globs.matching(instance.name).map(({ serial }) => serial);
      key += `${known.key} ${matching} ${fixedTargets};`;
      demand.cpuMillis += resources?.cpuMillis ?? 0;
      demand.memoryBytes += resources?.memoryBytes ?? 0;
      demand.diskBytes += resources?.diskBytes ?? 0;
    }
    return { selector: [...selectors.keys()].join(), rules: [...selectors.values()], key, demand };
  }

  #known(instance: Instance): Known {
    const { unit, rules, ports, paths } = instance;
    const last = this.#last.get(unit);
    if (last && SHARED.every((field) => last.rules[field] === rules[field])) return last;
    const { reschedule, rollout } = this.#round.planOf(instance);
    const avoids = reschedule.avoided.size > 0 && unit.name;
    const selector = this.#numberOf([rules.machineMetadata, rules.matchExpressions, rules.tolerations]);
    const claims = [rules.conflicts, rules.replaces, unit.resources, ports, paths];
    const known = { rules, selector, key: this.#numberOf([selector, claims, rollout.features, avoids]) };
    this.#last.set(unit, known);
    return known;
  }

  #numberOf(value: unknown): number {
    const text = JSON.stringify(value);
    const number = this.#numbers.get(text) ?? this.#numbers.size;
    this.#numbers.set(text, number);
    return number;
  }
}

const SHARED = ['machineMetadata', 'matchExpressions', 'conflicts', 'replaces'] as const;
