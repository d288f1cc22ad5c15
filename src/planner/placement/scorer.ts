import TinyQueue from 'tinyqueue';
import { compareText } from '../../crd/json.ts';
import type { Spread } from '../round/spread.ts';
import type { MachineView } from '../state/machine-view.ts';
import type { FilterFailure } from './filter-failure.ts';

interface Entry {
  readonly machine: MachineView;
  /** The load when it was queued. It is queued again if that has changed by the time it comes up. */
  readonly load: number;
  readonly domain: TinyQueue<Entry>;
}

function byLoadThenName(a: Entry, b: Entry): number {
  return a.load - b.load || compareText(a.machine.name, b.machine.name);
}

/**
 * The machines that pass one selector, best first: least crowded for `spreadBy`, then fewest units, then by name.
 * It lasts for one round and serves every instance with that selector, so a placement does not scan the cluster.
 */
export class Scorer {
  /** One heap for each combination of values of the spread keys. */
  readonly #domains: TinyQueue<Entry>[];
  /** Machines that failed for a reason that holds for every instance of the present shape. */
  #setAside: Entry[] = [];
  #shape = '';

  constructor(machines: readonly MachineView[], spreadKeys: readonly string[]) {
    const domains = new Map<string, TinyQueue<Entry>>();
    for (const machine of machines) {
      const key = spreadKeys.length > 0 ? JSON.stringify(spreadKeys.map((each) => machine.metadata(each))) : '';
      const domain = domains.get(key) ?? new TinyQueue<Entry>([], byLoadThenName);
      domains.set(key, domain);
      domain.push({ machine, load: machine.load, domain });
    }
    this.#domains = [...domains.values()];
  }

  /** The best machine that `judge` finds no fault with. Instances of one `shape` have equal rules and resources. */
  best(
    shape: string,
    spread: Spread | undefined,
    judge: (machine: MachineView) => FilterFailure | undefined,
  ): MachineView | undefined {
    if (shape !== this.#shape) this.#requeue(this.#setAside);
    this.#shape = shape;
    const passedOver: Entry[] = [];
    let top = this.#top(spread);
    for (; top; top = this.#top(spread)) {
      const failure = judge(top.machine);
      if (!failure) break;
      top.domain.pop();
      (failure.general ? this.#setAside : passedOver).push(top);
    }
    this.#requeue(passedOver);
    return top?.machine;
  }

  #top(spread: Spread | undefined): Entry | undefined {
    let best: Entry | undefined;
    for (const domain of this.#domains) {
      let top = domain.peek();
      while (top && top.load !== top.machine.load) {
        domain.pop();
        this.#requeue([top]);
        top = domain.peek();
      }
      if (top && (!best || (spread?.compare(top.machine, best.machine) || byLoadThenName(top, best)) < 0)) best = top;
    }
    return best;
  }

  #requeue(entries: Entry[]): void {
    for (const { machine, domain } of entries.splice(0)) domain.push({ machine, load: machine.load, domain });
  }
}
