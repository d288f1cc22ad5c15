import { tally } from './collections.ts';
import { type MachineFacts, type MachineView, metadataOf } from './machine-view.ts';

/**
 * How many of a Unit's instances share each machine, and each value of its `spreadBy` keys. Lacking a key counts as one
 * more value.
 */
export class Spread {
  readonly keys: readonly string[];
  /** The machines that `shift` has taken an instance from, in order. */
  readonly departures: MachineView[] = [];
  readonly #base: Spread | undefined;
  readonly #counts: Map<string | undefined, number>[];
  readonly #onMachine = new Map<MachineView, number>();

  /** What `base` counts is counted here too, and is left as it is. */
  constructor(keys: readonly string[], base?: Spread) {
    this.keys = keys;
    this.#base = base;
    this.#counts = keys.map(() => new Map());
  }

  shift(from: MachineView | undefined, to: MachineView | undefined): void {
    if (from) this.add(from, from.facts, -1);
    if (from) this.departures.push(from);
    if (to) this.add(to, to.facts, 1);
  }

  /** To take an instance out, give the facts with which it was put in. */
  add(machine: MachineView, facts: MachineFacts, step: 1 | -1): void {
    tally(this.#onMachine, machine, step);
    for (const [index, counts] of this.#counts.entries())
      tally(counts, metadataOf(facts, this.keys[index] ?? ''), step);
  }

  countOn(machine: MachineView): number {
    return (this.#onMachine.get(machine) ?? 0) + (this.#base?.countOn(machine) ?? 0);
  }

  /** How many have this value of the key with this index. */
  countWith(index: number, value: string | undefined): number {
    return (this.#counts[index]?.get(value) ?? 0) + (this.#base?.countWith(index, value) ?? 0);
  }

  /** Negative if `a` is the less crowded by the keys. Earlier keys weigh more. */
  compare(a: MachineView, b: MachineView): number {
    for (const [index, key] of this.keys.entries()) {
      const difference = this.countWith(index, a.metadata(key)) - this.countWith(index, b.metadata(key));
      if (difference !== 0) return difference;
    }
    return 0;
  }
}
