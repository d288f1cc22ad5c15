import TinyQueue from 'tinyqueue';
import { compareText } from '../../crd/json.ts';
import type { MachineView } from '../state/machine-view.ts';
import type { Spread } from '../state/spread.ts';

/** What a group would rather keep away from. */
export interface Crowds {
  /** Of the Unit whose `spreadBy` counts. */
  readonly spread: Spread | undefined;
  /** Of each of its Units that has other instances. */
  readonly replicated: readonly Spread[];
}

/** The machines that agree in the first few spread keys or, at the bottom of the tree, one machine. */
type Node = Domain | Leaf;

interface Branch {
  readonly parent: Domain | undefined;
  /** The one that counts among its entries in its parent's heap. */
  entry: Entry | undefined;
}

interface Domain extends Branch {
  readonly machine?: undefined;
  /** Its value of the spread key with this index. */
  readonly level: number;
  readonly value: string | undefined;
  readonly children: Map<string | undefined, Domain>;
  readonly heap: TinyQueue<Entry>;
}

interface Leaf extends Branch {
  readonly machine: MachineView;
  withdrawn: boolean;
}

/** A node's figures as they were when it was queued. They are checked when it comes up, so they may only be too low. */
interface Entry {
  readonly node: Node;
  /** How many of the group's own kind are there. -1 if that has yet to be looked at. */
  readonly crowd: number;
  /** For a domain, the best of its children; for a machine, its load. */
  readonly best?: Entry | undefined;
  readonly load: number;
}

function byRank(a: Entry, b: Entry): number {
  if (a.crowd !== b.crowd || a.crowd < 0) return a.crowd - b.crowd;
  if (a.best && b.best) return byRank(a.best, b.best);
  return a.load - b.load || compareText(a.node.machine?.name ?? '', b.node.machine?.name ?? '');
}

/**
 * Machines, best first: least crowded for `spreadBy`, then fewest instances of the same Unit, then fewest units, then by
 * name. It is a heap of heaps, one level for each key, so that a placement looks at neither every machine nor every rack.
 */
export class Ranking {
  readonly #keys: readonly string[];
  readonly #root = newDomain(undefined, -1, undefined);
  readonly #leaves = new Map<MachineView, Leaf>();
  /** For each key, by value. One name of a rack may be found in several zones. */
  readonly #domains: Map<string | undefined, Domain[]>[];
  /** Nodes whose figures depend on the present crowds. */
  readonly #crowded = new Set<Node>();
  #crowds: Crowds = { spread: undefined, replicated: [] };
  #departuresSeen = 0;

  constructor(machines: readonly MachineView[], keys: readonly string[]) {
    this.#keys = keys;
    this.#domains = keys.map(() => new Map());
    for (const machine of machines) {
      const leaf = { parent: this.#domainOf(machine), machine, entry: undefined, withdrawn: false };
      this.#leaves.set(machine, leaf);
      reconsider(leaf);
    }
  }

  /** Call it before each search. */
  turnTo(crowds: Crowds): void {
    const { spread, replicated } = crowds;
    const before = this.#crowds;
    const same =
      spread === before.spread &&
      replicated.length === before.replicated.length &&
      replicated.every((each, index) => each === before.replicated[index]);
    const departures = spread?.departures ?? [];
    if (same) for (const machine of departures.slice(this.#departuresSeen)) this.#reconsiderDomainsOf(machine);
    else {
      for (const node of this.#crowded) reconsider(node);
      this.#crowded.clear();
    }
    this.#crowds = crowds;
    this.#departuresSeen = departures.length;
  }

  first(): MachineView | undefined {
    let entry = this.#bestOf(this.#root);
    while (entry?.best) entry = entry.best;
    return entry?.node.machine;
  }

  withdraw(machine: MachineView): void {
    const leaf = this.#leaves.get(machine);
    if (leaf) leaf.withdrawn = true;
  }

  restore(machines: readonly MachineView[]): void {
    for (const leaf of machines.flatMap((machine) => this.#leaves.get(machine) ?? [])) {
      leaf.withdrawn = false;
      reconsider(leaf);
    }
  }

  #bestOf({ heap }: Domain): Entry | undefined {
    for (let top = heap.peek(); top; top = heap.peek()) {
      const { node } = top;
      const actual = top === node.entry ? this.#checked(top) : undefined;
      if (actual === top) return top;
      heap.pop();
      if (top === node.entry) node.entry = actual;
      if (actual) heap.push(actual);
      if (actual?.crowd) this.#crowded.add(node);
    }
    return undefined;
  }

  /** The same entry if it still holds. Undefined if the node has no machine left. */
  #checked(entry: Entry): Entry | undefined {
    const { node } = entry;
    const { spread, replicated } = this.#crowds;
    if (node.machine) {
      if (node.withdrawn) return undefined;
      const { load } = node.machine;
      let crowd = 0;
      for (const each of replicated) crowd += each.countOn(node.machine);
      return entry.crowd === crowd && entry.load === load ? entry : { node, crowd, best: undefined, load };
    }
    const best = this.#bestOf(node);
    const crowd = spread?.countWith(node.level, node.value) ?? 0;
    return best && (entry.crowd === crowd && entry.best === best ? entry : { node, crowd, best, load: 0 });
  }

  #reconsiderDomainsOf(machine: MachineView): void {
    for (const [level, key] of this.#keys.entries())
      for (const domain of this.#domains[level]?.get(machine.metadata(key)) ?? []) reconsider(domain);
  }

  #domainOf(machine: MachineView): Domain {
    let parent = this.#root;
    for (const [level, key] of this.#keys.entries()) {
      const value = machine.metadata(key);
      let domain = parent.children.get(value);
      if (!domain) {
        domain = newDomain(parent, level, value);
        parent.children.set(value, domain);
        const namesakes = this.#domains[level]?.get(value) ?? [];
        namesakes.push(domain);
        this.#domains[level]?.set(value, namesakes);
      }
      parent = domain;
    }
    return parent;
  }
}

function newDomain(parent: Domain | undefined, level: number, value: string | undefined): Domain {
  return { parent, entry: undefined, level, value, children: new Map(), heap: new TinyQueue<Entry>([], byRank) };
}

/** Puts a node, whose figures may have fallen, at the top of every heap above it. */
function reconsider(start: Node): void {
  for (let node = start; node.parent && node.entry?.crowd !== -1; node = node.parent) {
    node.entry = { node, crowd: -1, best: undefined, load: 0 };
    node.parent.heap.push(node.entry);
  }
}
