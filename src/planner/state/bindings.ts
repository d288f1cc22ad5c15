/** Which machine has the data of each `wait` instance. */
import { type Binding, bindingKey, bindingOf, compareBindings, LATEST_SINCE } from '../../crd/binding.ts';
import { isActive } from '../../crd/health.ts';
import { compareText } from '../../crd/json.ts';
import type { AssignmentView } from './assignment-view.ts';
import { entryOf, isDisplaced, isGone, isLetGo, type MachineView } from './machine-view.ts';
import { MultiMap } from './multimap.ts';

export interface Home {
  readonly machine: MachineView;
  readonly binding: Binding;
}

/** Indexes the machines' ledgers by instance, and tells which of them a Machine's status lacks. */
export class Bindings {
  readonly #byInstance = new MultiMap<Home>();
  readonly #byMachine = new Map<MachineView, readonly Home[]>();
  readonly #outdated = new Set<MachineView>();

  get isOutdated(): boolean {
    return this.#outdated.size > 0;
  }

  invalidate(machine: MachineView): void {
    this.#outdated.add(machine);
  }

  /** Merges the outdated ledgers anew. Returns the instances that this concerns, and the machines to report on. */
  refresh(): { instances: Set<string>; machines: Set<MachineView> } {
    const instances = new Set<string>();
    const machines = new Set(this.#outdated);
    this.#outdated.clear();
    for (const machine of machines) for (const instance of this.#merge(machine)) instances.add(instance);
    for (const instance of instances) for (const { machine } of this.#byInstance.get(instance)) machines.add(machine);
    return { instances, machines };
  }

  /** The latest binding. One host may be known by two names, and then the live one has it. */
  homeOf(instance: string): Home | undefined {
    if (!this.#byInstance.has(instance)) return undefined;
    const open = [...this.#byInstance.get(instance)].filter(({ binding }) => !binding.released);
    return open.sort(
      (a, b) =>
        b.binding.since - a.binding.since ||
        Number(b.machine.live) - Number(a.machine.live) ||
        compareText(a.machine.name, b.machine.name),
    )[0];
  }

  /** A time for a new binding that is later than every other of the instance, whatever the clocks said before. */
  nextSince(instance: string, date: Date): number {
    const later = [...this.#byInstance.get(instance)].map(({ binding }) => binding.since + 1);
    return Math.min(Math.max(date.getTime(), ...later), LATEST_SINCE);
  }

  /** What the Machine's status should hold next. */
  toStore(machine: MachineView): Binding[] {
    const { declared = [], onDisk = [] } = machine.facts.memory;
    const occupants = [...machine.occupants];
    const used = new Set(occupants.flatMap((view) => (view.retired ? [] : (entryOf(view, machine) ?? []))));
    const listed = [
      ...declared.filter(({ released }) => !released),
      ...onDisk,
      ...occupants.flatMap((view) => sourcesIn(view, machine)),
    ];
    const repeated = new Set(listed.map(bindingKey));
    // During a hold the operator may still choose the older one.
    const isSuperseded = (binding: Binding): boolean => {
      const home = this.homeOf(binding.instance);
      const later = home?.machine.ledgerIsStored && home.binding.since > binding.since;
      return later === true && !used.has(binding) && !machine.facts.hold;
    };
    return [...machine.ledger.values()]
      .map((binding) => (isSuperseded(binding) ? { ...binding, released: true } : binding))
      .filter((binding) => !binding.released || repeated.has(bindingKey(binding)))
      .sort(compareBindings);
  }

  /** Returns the instances whose plans may be out of date. */
  #merge(machine: MachineView): string[] {
    const before = machine.ledger;
    const wasStored = machine.ledgerIsStored;
    const ledger = ledgerOf(machine);
    const stored = new Map(machine.facts.memory.stored?.map((each) => [bindingKey(each), each]));
    machine.ledger = ledger;
    machine.ledgerIsStored = !machine.facts.exists || differences(ledger, stored).length === 0;

    for (const home of this.#byMachine.get(machine) ?? []) this.#byInstance.delete(home.binding.instance, home);
    const homes = [...ledger.values()].map((binding) => ({ machine, binding }));
    for (const home of homes) this.#byInstance.add(home.binding.instance, home);
    if (homes.length > 0) this.#byMachine.set(machine, homes);
    else this.#byMachine.delete(machine);

    const changed = wasStored === machine.ledgerIsStored ? differences(ledger, before) : [...ledger.values()];
    return [...changed, ...differences(before, ledger)].map(({ instance }) => instance);
  }
}

/** The entries of `a` that `b` lacks, or has in the other state. */
function differences(a: ReadonlyMap<string, Binding>, b: ReadonlyMap<string, Binding>): Binding[] {
  return [...a].flatMap(([key, binding]) => {
    const other = b.get(key);
    return other && Boolean(other.released) === Boolean(binding.released) ? [] : binding;
  });
}

/** A binding is there if any source has it, and released if any says so. */
function ledgerOf(machine: MachineView): Map<string, Binding> {
  const { declared = [], stored = [], onDisk = [] } = machine.facts.memory;
  const rooted = [...machine.occupants].flatMap((view) => (hasRoots(view, machine) ? sourcesIn(view, machine) : []));
  const ledger = new Map<string, Binding>();
  for (const { instance, machineID, since, released } of [...stored, ...onDisk, ...rooted, ...declared]) {
    const binding = { instance, machineID, since };
    const ended = released || ledger.get(bindingKey(binding))?.released || isGone(machine);
    ledger.set(bindingKey(binding), ended ? { ...binding, released: true } : binding);
  }
  // A release that has done its work stays in the spec, which no controller writes.
  const known = new Set([...stored, ...onDisk, ...rooted].map(bindingKey));
  for (const each of declared) if (each.released && !known.has(bindingKey(each))) ledger.delete(bindingKey(each));
  return ledger;
}

/** A rename takes the binding along. */
function sourcesIn(view: AssignmentView, machine: MachineView): Binding[] {
  const binding = bindingOf(view.spec);
  if (!binding) return [];
  const { renamedTo: instance } = view.spec;
  const latest = { ...binding, instance: instance ?? binding.instance, released: isLetGo(view, machine) };
  return instance === undefined ? [latest] : [{ ...binding, released: true }, latest];
}

/** Whether it may have left data. An older agent notes nothing, and a host that was replaced can no longer say. */
function hasRoots(view: AssignmentView, machine: MachineView): boolean {
  const { spec, status } = view.assignment;
  if (spec.binding?.since === undefined) return false;
  if (spec.renamedTo !== undefined || isLetGo(view, machine) || isDisplaced(view, machine)) return true;
  return status !== undefined && (status.bound === true || isActive(status) || status.job !== undefined);
}
