import TinyQueue from 'tinyqueue';
import { compareText } from '../../crd/json.ts';
import type { MachineView } from '../state/machine-view.ts';
import type { Spread } from '../state/spread.ts';
import type { FilterFailure } from './filter-failure.ts';
import type { Shape } from './shapes.ts';

/** What a group would rather keep away from. */
export interface Crowds {
  /** Of the Unit whose `spreadBy` counts. */
  readonly spread: Spread | undefined;
  /** Of each of its Units that has other instances. */
  readonly replicated: readonly Spread[];
}

/** A machine, with its figures as they were when it was queued. It is queued again if they change before it comes up. */
interface Entry {
  readonly machine: MachineView;
  /** How many instances of the group's own Units it has. */
  readonly siblings: number;
  readonly load: number;
  readonly domain: Domain;
}

/**
 * The machines with one combination of values of the spread keys. Those that turn out to have siblings go into a heap
 * of their own, so that the next Unit has to put back only them.
 */
interface Domain {
  readonly open: TinyQueue<Entry>;
  readonly shared: TinyQueue<Entry>;
}

function byRank(a: Entry, b: Entry): number {
  return a.siblings - b.siblings || a.load - b.load || compareText(a.machine.name, b.machine.name);
}

/**
 * The machines that pass one selector, best first: least crowded for `spreadBy`, then fewest instances of the same Unit,
 * then fewest units, then by name. It lasts for one round and serves every instance with that selector, so a placement
 * does not scan the cluster.
 */
export class Scorer {
  readonly #domains: Domain[];
  /** Machines that failed for a reason that holds for every instance of the present shape. */
  readonly #setAside: Entry[] = [];
  /** Machines that had no room for a demand. They stay out of the way of every demand that is no smaller. */
  #full: { readonly demand: Shape['demand']; readonly entries: Entry[] }[] = [];
  /** Shapes that suit no machine. */
  readonly #hopeless = new Set<string>();
  #shape = '';
  #replicated: readonly Spread[] = [];

  constructor(machines: readonly MachineView[], spreadKeys: readonly string[]) {
    const domains = new Map<string, Domain>();
    for (const machine of machines) {
      const key = spreadKeys.length > 0 ? JSON.stringify(spreadKeys.map((each) => machine.metadata(each))) : '';
      const domain = domains.get(key) ?? { open: new TinyQueue([], byRank), shared: new TinyQueue([], byRank) };
      domains.set(key, domain);
      enqueue(machine, domain, 0);
    }
    this.#domains = [...domains.values()];
  }

  /** The best machine that `judge` finds no fault with. */
  best(
    shape: Shape,
    { spread, replicated }: Crowds,
    judge: (machine: MachineView) => FilterFailure | undefined,
  ): MachineView | undefined {
    if (this.#hopeless.has(shape.key)) return undefined;
    if (shape.key !== this.#shape) this.#reshape(shape);
    this.#turnTo(replicated);
    const passedOver: Entry[] = [];
    const full: Entry[] = [];
    let top = this.#top(spread);
    for (; top; top = this.#top(spread)) {
      const failure = judge(top.machine);
      if (!failure) break;
      heapOf(top).pop();
      (failure.full ? full : failure.general ? this.#setAside : passedOver).push(top);
    }
    if (full.length > 0) this.#noteFull(shape.demand, full);
    if (!top && passedOver.length === 0) this.#hopeless.add(shape.key);
    requeue(passedOver);
    return top?.machine;
  }

  #reshape({ key, demand }: Shape): void {
    this.#shape = key;
    requeue(this.#setAside);
    for (const each of this.#full) if (!covers(demand, each.demand)) requeue(each.entries);
    this.#full = this.#full.filter(({ entries }) => entries.length > 0);
  }

  #noteFull(demand: Shape['demand'], entries: Entry[]): void {
    const same = this.#full.find((each) => covers(each.demand, demand));
    if (same) for (const entry of entries) same.entries.push(entry);
    else this.#full.push({ demand, entries });
  }

  #turnTo(replicated: readonly Spread[]): void {
    const before = this.#replicated;
    if (before.length === replicated.length && before.every((each, index) => each === replicated[index])) return;
    this.#replicated = replicated;
    for (const domain of this.#domains) {
      for (let entry = domain.shared.pop(); entry; entry = domain.shared.pop()) enqueue(entry.machine, domain, 0);
    }
  }

  #top(spread: Spread | undefined): Entry | undefined {
    let best: Entry | undefined;
    for (const domain of this.#domains) {
      const top = this.#topOf(domain);
      if (top && (!best || (spread?.compare(top.machine, best.machine) || byRank(top, best)) < 0)) best = top;
    }
    return best;
  }

  #topOf(domain: Domain): Entry | undefined {
    for (;;) {
      const top = domain.open.peek() ?? domain.shared.peek();
      if (!top) return undefined;
      const { machine } = top;
      let siblings = 0;
      for (const each of this.#replicated) siblings += each.countOn(machine);
      if (top.siblings === siblings && top.load === machine.load) return top;
      heapOf(top).pop();
      enqueue(machine, domain, siblings);
    }
  }
}

function covers(a: Shape['demand'], b: Shape['demand']): boolean {
  return a.cpuMillis >= b.cpuMillis && a.memoryBytes >= b.memoryBytes && a.diskBytes >= b.diskBytes;
}

function heapOf({ domain, siblings }: Entry): TinyQueue<Entry> {
  return siblings > 0 ? domain.shared : domain.open;
}

function enqueue(machine: MachineView, domain: Domain, siblings: number): void {
  const entry = { machine, siblings, load: machine.load, domain };
  heapOf(entry).push(entry);
}

function requeue(entries: Entry[]): void {
  for (const { machine, domain } of entries.splice(0)) enqueue(machine, domain, 0);
}
