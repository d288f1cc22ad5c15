/** @import { State } from './elements.js' */
/** @import { Instance, Machine, Selection, Unit } from './model.js' */
import { badge, element, sign } from './elements.js';
import { urgentFirst } from './model.js';

/** The page holds a bounded number of elements, however large the cluster. */
const PAGE_SIZES = { machines: 24, units: 15, rollouts: 5, pending: 5 };
const INSTANCES_PER_MACHINE = 24;

/** @typedef {Record<string, number>} Pages */

const count = (/** @type {number} */ number) => number.toLocaleString('en');

/**
 * @param {Selection} selection
 * @param {Pages} pages
 */
export function overview({ machines, units }, pages) {
  const sorted = urgentFirst(units);
  const pending = sorted.flatMap((unit) => unit.pending.map((each) => ({ ...each, owner: unit.name })));
  const rollouts = sorted.filter(({ rollingOut }) => rollingOut);
  /** @type {<Item>(id: keyof typeof PAGE_SIZES, title: string, items: Item[], show: (item: Item) => Node) => Node} */
  const section = (id, title, items, show) => {
    const size = PAGE_SIZES[id];
    const page = Math.min(pages[id] ?? 0, Math.max(0, Math.ceil(items.length / size) - 1));
    const shown = items.slice(page * size, (page + 1) * size).map(show);
    return element(
      `section.${id}`,
      { 'aria-label': title },
      element('header', {}, element('h2', {}, title), items.length > size && pager(id, page, size, items.length)),
      shown.length > 0 ? element('ul', {}, shown) : element('p.none', {}, 'None'),
    );
  };
  const states = (/** @type {{ state: State }[]} */ items) => items.map(({ state }) => state);
  const unplaced = units.reduce((sum, unit) => sum + (unit.pending.length > 0 ? unit.unplaced : 0), 0);
  return [
    element(
      'div.totals',
      {},
      total('Machines', states(machines)),
      total('Units', states(units)),
      total('Instances', states(machines.flatMap(({ instances }) => instances)), unplaced),
    ),
    section('machines', 'Machines', urgentFirst(machines), machineCard),
    element(
      'div.side',
      {},
      section('rollouts', 'Rollouts', rollouts, rolloutRow),
      section('pending', 'Pending', pending, ({ owner, unit, reason }) =>
        element('li', {}, element('div.line', {}, unitLink(owner, unit), badge('pending')), note(reason)),
      ),
      section('units', 'Units', sorted, unitRow),
    ),
  ];
}

/**
 * @param {string} title
 * @param {State[]} states
 * @param {number} pending
 */
function total(title, states, pending = 0) {
  /** @type {Map<State, number>} */
  const counts = new Map(pending > 0 ? [['pending', pending]] : []);
  for (const state of states) counts.set(state, (counts.get(state) ?? 0) + 1);
  const badges = [...counts].sort((a, b) => b[1] - a[1]).map(([state, n]) => badge(state, `${count(n)} ${state}`));
  const figure = element('p', {}, element('strong', {}, count(states.length + pending)), ` ${title}`);
  return element('div.panel.total', {}, figure, element('p.badges', {}, badges));
}

/**
 * @param {string} id
 * @param {number} page
 * @param {number} size
 * @param {number} length
 */
function pager(id, page, size, length) {
  const end = Math.min((page + 1) * size, length);
  /** @type {(label: string, to: number, possible: boolean) => Node} */
  const button = (label, to, possible) =>
    element('button', { 'data-section': id, 'data-page': to, disabled: possible ? undefined : '' }, label);
  const range = element('span.quiet', {}, `${count(page * size + 1)}–${count(end)} of ${count(length)}`);
  return element(
    'div.pager',
    {},
    range,
    button('Previous', page - 1, page > 0),
    button('Next', page + 1, end < length),
  );
}

/** @param {Machine} machine */
function machineCard({ name, state, address, message, metadata, instances }) {
  const pairs = Object.entries(metadata).map((pair) => pair.join('='));
  const hidden = instances.length - INSTANCES_PER_MACHINE;
  return element(
    'li.panel.machine',
    { 'data-machine': name },
    element('div.line', {}, element('h3', {}, name), badge(state)),
    element('p.quiet.facts', { title: pairs.join('\n') }, [address, ...pairs].filter(Boolean).join(' · ')),
    message !== undefined && note(message),
    element(
      'div.instances',
      {},
      urgentFirst(instances).slice(0, INSTANCES_PER_MACHINE).map(instanceChip),
      hidden > 0 && element('span.quiet', {}, `and ${count(hidden)} more; filter to find one`),
      instances.length === 0 && element('span.quiet', {}, 'No instances'),
    ),
  );
}

/** @param {Instance} instance */
function instanceChip({ name, unit, state, detail }) {
  const label = `${name}: ${state}`;
  const attributes = { 'data-unit': unit, 'aria-label': label, title: detail ? `${label}\n${detail}` : label };
  return element(`button.badge.${state}`, attributes, sign(state), name.replace(/\.service$/, ''));
}

/** @param {Unit} unit */
function rolloutRow({ name, unitName, state, message, updated, desired }) {
  return element(
    'li',
    {},
    element('div.line', {}, unitLink(name, unitName), badge(state, `${count(updated)}/${count(desired)} updated`)),
    element('progress', { value: updated, max: Math.max(desired, 1), 'aria-label': `Rollout of ${unitName}` }),
    note(message),
  );
}

/** @param {Unit} unit */
function unitRow({ name, unitName, state, message, ready, desired }) {
  const progress = element('span.quiet', {}, `${count(ready)}/${count(desired)}`);
  const line = element('div.line', {}, unitLink(name, unitName), progress, badge(state));
  return element('li', {}, line, state === 'stalled' && note(message));
}

/**
 * @param {string} name
 * @param {string} label
 */
function unitLink(name, label) {
  return element('button.link', { 'data-unit': name }, label);
}

/** @param {string} text */
function note(text) {
  return element('p.quiet.note', {}, text);
}
