import type { MachineView } from '../state/machine-view.ts';
import type { FilterFailure } from './filter-failure.ts';
import { type Crowds, Ranking } from './ranking.ts';
import type { Shape } from './shapes.ts';

type Demand = Shape['demand'];

/**
 * Finds the best machine among those that pass one selector. It lasts for one round and serves every instance with that
 * selector, and it asks no machine again whose answer is known.
 */
export class Scorer {
  readonly #ranking: Ranking;
  /** Machines that failed for a reason that holds for every group of the present shape. */
  readonly #setAside: MachineView[] = [];
  /** Machines that had no room for a demand. They stay out of the way of every demand that is no smaller. */
  #full: { readonly demand: Demand; readonly machines: MachineView[] }[] = [];
  /** Shapes that suit no machine. */
  readonly #hopeless = new Set<string>();
  #shape = '';

  constructor(machines: readonly MachineView[], spreadKeys: readonly string[]) {
    this.#ranking = new Ranking(machines, spreadKeys);
  }

  /** The best machine that `judge` finds no fault with. */
  best(
    shape: Shape,
    crowds: Crowds,
    judge: (machine: MachineView) => FilterFailure | undefined,
  ): MachineView | undefined {
    if (this.#hopeless.has(shape.key)) return undefined;
    if (shape.key !== this.#shape) this.#reshape(shape);
    const ranking = this.#ranking;
    ranking.turnTo(crowds);
    const passedOver: MachineView[] = [];
    let machine = ranking.first();
    for (; machine; machine = ranking.first()) {
      const failure = judge(machine);
      if (!failure) break;
      ranking.withdraw(machine);
      (failure.full ? this.#fullFor(shape.demand) : failure.general ? this.#setAside : passedOver).push(machine);
    }
    if (passedOver.length > 0) ranking.restore(passedOver);
    else if (!machine) this.#hopeless.add(shape.key);
    return machine;
  }

  #reshape({ key, demand }: Shape): void {
    this.#shape = key;
    this.#ranking.restore(this.#setAside.splice(0));
    for (const each of this.#full) if (!covers(demand, each.demand)) this.#ranking.restore(each.machines);
    this.#full = this.#full.filter((each) => covers(demand, each.demand));
  }

  #fullFor(demand: Demand): MachineView[] {
    const last = this.#full.at(-1);
    if (last && covers(last.demand, demand)) return last.machines;
    const machines: MachineView[] = [];
    this.#full.push({ demand, machines });
    return machines;
  }
}

function covers(a: Demand, b: Demand): boolean {
  return a.cpuMillis >= b.cpuMillis && a.memoryBytes >= b.memoryBytes && a.diskBytes >= b.diskBytes;
}
