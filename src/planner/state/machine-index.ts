import { compareText } from '../../crd/json.ts';
import { machineAliases } from '../../crd/machine.ts';
import type { Rules } from '../../unit/rules.ts';
import type { MachineView } from './machine-view.ts';
import { MultiMap } from './multimap.ts';

/** The Machines that exist, by what rules ask of them. It holds until one comes or goes, or its ID or metadata change. */
export class MachineIndex {
  /** In name order. */
  readonly all: readonly MachineView[];
  readonly #byKey = new Map<string, MultiMap<MachineView>>();
  #byAlias: MultiMap<MachineView> | undefined;

  constructor(machines: Iterable<MachineView>) {
    this.all = inNameOrder([...machines].filter(({ facts }) => facts.exists));
  }

  named(alias: string): MachineView[] {
    if (!this.#byAlias) {
      this.#byAlias = new MultiMap();
      for (const machine of this.all)
        for (const each of machineAliases(machine.name, machine.facts.id)) this.#byAlias.add(each, machine);
    }
    return [...this.#byAlias.get(alias)];
  }

  /** In name order, those that pass the first test of these rules. All others fail it in the same words. */
  candidatesFor({ machineID, machineMetadata }: Rules): readonly MachineView[] {
    if (machineID !== undefined) return this.named(machineID);
    const [first] = Object.entries(machineMetadata);
    if (!first) return this.all;
    const [key, values] = first;
    return inNameOrder([...new Set(values)].flatMap((value) => [...this.#byValueOf(key).get(value)]));
  }

  #byValueOf(key: string): MultiMap<MachineView> {
    let index = this.#byKey.get(key);
    if (!index) {
      index = new MultiMap();
      for (const machine of this.all) {
        const value = machine.metadata(key);
        if (value !== undefined) index.add(value, machine);
      }
      this.#byKey.set(key, index);
    }
    return index;
  }
}

export function inNameOrder(machines: MachineView[]): MachineView[] {
  return machines.sort((a, b) => compareText(a.name, b.name));
}
