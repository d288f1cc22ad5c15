/** @import { InstanceView, MachineView, UnitView, Update } from '../src/api/dashboard/views.ts' */

/**
 * @typedef {InstanceView} Instance
 * @typedef {MachineView & { name: string, instances: Instance[] }} Machine
 * @typedef {UnitView & { name: string }} Unit
 * @typedef {{ machines: Machine[], units: Unit[] }} Selection
 */

/** What needs attention comes first, so that it is on the first page of a large cluster. */
const URGENCY = ['lost', 'failed', 'stalled', 'draining', 'working', 'starting', 'stopping'];
const collator = new Intl.Collator('en', { numeric: true });

export class Cluster {
  /** @type {Map<string, MachineView>} */
  machines = new Map();
  /** @type {Map<string, InstanceView>} */
  instances = new Map();
  /** @type {Map<string, UnitView>} */
  units = new Map();

  /** @param {Update} update */
  apply(update) {
    merge(this.machines, update.machines);
    merge(this.instances, update.instances);
    merge(this.units, update.units);
  }

  /**
   * What matches every word of the filter. A word may match an instance or the machine that it is on.
   * @param {string} filter
   * @returns {Selection}
   */
  select(filter) {
    const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
    /** @type {(wanted: string[], ...texts: unknown[]) => string[]} */
    const missing = (wanted, ...texts) => wanted.filter((word) => !texts.join(' ').toLowerCase().includes(word));
    /** @type {Set<string>} */
    const shownUnits = new Set();
    const machines = this.#machines().flatMap((machine) => {
      const pairs = Object.entries(machine.metadata).map((pair) => pair.join('='));
      const rest = missing(words, machine.name, machine.address, machine.state === 'ready' ? '' : machine.state, pairs);
      const instances = machine.instances.filter((each) => !missing(rest, each.name, each.unit, each.state).length);
      for (const { unit } of instances) shownUnits.add(unit);
      return rest.length === 0 || instances.length > 0 ? [{ ...machine, instances }] : [];
    });
    const units = [...this.units]
      .map(([name, unit]) => ({ ...unit, name }))
      .filter(({ name, unitName, state, pending }) => {
        const waiting = pending.map(({ unit }) => `pending ${unit}`);
        return shownUnits.has(name) || !missing(words, name, unitName, state, waiting).length;
      });
    return { machines, units };
  }

  /** @returns {Machine[]} */
  #machines() {
    /** @type {Map<string, Machine>} */
    const machines = new Map([...this.machines].map(([name, machine]) => [name, { ...machine, name, instances: [] }]));
    for (const instance of this.instances.values()) machines.get(instance.machine)?.instances.push(instance);
    return [...machines.values()];
  }
}

/**
 * @template View
 * @param {Map<string, View>} map
 * @param {readonly (readonly [string, View | null])[]} changes
 */
function merge(map, changes) {
  for (const [name, view] of changes) {
    if (view) map.set(name, view);
    else map.delete(name);
  }
}

/**
 * @template {{ name: string, state: string, instances?: Instance[] }} Item
 * @param {Item[]} items
 */
export function urgentFirst(items) {
  const rank = (/** @type {Item} */ { state, instances }) =>
    URGENCY.indexOf(instances?.some((each) => each.state === 'failed') ? 'failed' : state) + 1 || Infinity;
  return items
    .map((item) => ({ item, rank: rank(item) }))
    .sort((a, b) => a.rank - b.rank || collator.compare(a.item.name, b.item.name))
    .map(({ item }) => item);
}
