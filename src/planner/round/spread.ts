import type { Instance } from '../state/instance.ts';
import type { MachineView } from '../state/machine-view.ts';

/**
 * How many of a Unit's instances share each machine, and each value of its `spreadBy` keys. Lacking a key counts as one
 * more value.
 */
export class Spread {
  readonly keys: readonly string[];
  readonly #counts: Map<string | undefined, number>[];
  readonly #onMachine = new Map<MachineView, number>();

  constructor(keys: readonly string[], instances: readonly Instance[]) {
    this.keys = keys;
    this.#counts = keys.map(() => new Map());
    for (const { machine } of instances) this.shift(undefined, machine);
  }

  shift(from: MachineView | undefined, to: MachineView | undefined): void {
    if (from) this.#add(from, -1);
    if (to) this.#add(to, 1);
  }

  countOn(machine: MachineView): number {
    return this.#onMachine.get(machine) ?? 0;
  }

  /** Negative if `a` is the less crowded by the keys. Earlier keys weigh more. */
  compare(a: MachineView, b: MachineView): number {
    for (const [index, key] of this.keys.entries()) {
      const counts = this.#counts[index];
      const difference = (counts?.get(a.metadata(key)) ?? 0) - (counts?.get(b.metadata(key)) ?? 0);
      if (difference !== 0) return difference;
    }
    return 0;
  }

  #add(machine: MachineView, step: number): void {
    this.#onMachine.set(machine, this.countOn(machine) + step);
    for (const [index, key] of this.keys.entries()) {
      const counts = this.#counts[index];
      const value = machine.metadata(key);
      counts?.set(value, (counts.get(value) ?? 0) + step);
    }
  }
}
