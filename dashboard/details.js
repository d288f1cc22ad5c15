/** @import { UnitDetails, UnitView } from '../src/api/dashboard/views.ts' */
/** @import { Instance } from './model.js' */
import { badge, element } from './elements.js';
import { urgentFirst } from './model.js';

const MAX_INSTANCES = 100;

/**
 * @param {string} name
 * @param {UnitView | undefined} unit
 * @param {Instance[]} instances
 * @param {UnitDetails | string} details Or why there are none.
 */
export function unitDetails(name, unit, instances, details) {
  const close = element('button', { 'data-close': '' }, 'Close');
  const title = element('header.line', {}, element('h2', {}, unit?.unitName ?? name), unit && badge(unit.state), close);
  if (!unit) return [title, element('p', {}, 'This Unit has been deleted.')];
  const rows = [
    ...unit.pending.map((each) => [each.unit, '', badge('pending'), each.reason]),
    ...urgentFirst(instances)
      .slice(0, MAX_INSTANCES)
      .map((each) => [each.name, each.machine, badge(each.state), each.detail]),
  ];
  /** @type {(cell: string) => (values: (Node | string | undefined)[]) => Node} */
  const row = (cell) => (values) =>
    element(
      'tr',
      {},
      values.map((value) => element(cell, {}, value)),
    );
  const hidden = instances.length - MAX_INSTANCES;
  return [
    title,
    element(
      'div',
      {},
      element('p', {}, unit.message),
      unit.warnings.map((warning) => element('p.quiet', {}, `Warning: ${warning}`)),
      rows.length > 0 &&
        element('table', {}, row('th')(['Instance', 'Machine', 'State', 'Detail']), rows.map(row('td'))),
      hidden > 0 && element('p.quiet', {}, `and ${hidden} more`),
    ),
    typeof details === 'string' ? element('p.quiet', {}, details) : specification(name, details),
  ];
}

/**
 * @param {string} name
 * @param {UnitDetails} details
 */
function specification(name, { content, files, fields }) {
  const entries = Object.entries({ name, ...fields, ...(files.length > 0 && { files: files.join(', ') }) });
  const terms = entries.flatMap(([key, value]) => [
    element('dt', {}, key),
    element('dd', {}, typeof value === 'string' ? value : JSON.stringify(value)),
  ]);
  return element('div', {}, element('dl', {}, terms), element('pre', { tabindex: 0 }, content));
}
