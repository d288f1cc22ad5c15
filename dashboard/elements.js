/** @typedef {Node | string | false | undefined} Child */

/** Each state has a sign and a word as well as a colour. */
const SIGNS = {
  ready: '✓',
  loaded: '■',
  starting: '▶',
  working: '▶',
  stopping: '▼',
  draining: '▼',
  cordoned: '■',
  expected: '…',
  pending: '…',
  failed: '✕',
  stalled: '✕',
  lost: '?',
};

/** @typedef {keyof typeof SIGNS} State */

/**
 * The only way that anything reaches the page. Strings become text nodes, never markup.
 * @param {string} selector A tag with classes: `p.quiet`.
 * @param {Record<string, string | number | undefined>} attributes
 * @param {(Child | Child[])[]} children
 */
export function element(selector, attributes, ...children) {
  const [tag = 'div', ...classes] = selector.split('.');
  const node = document.createElement(tag);
  if (classes.length > 0) node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) if (value !== undefined) node.setAttribute(name, `${value}`);
  node.append(...children.flat().filter((child) => child !== false && child !== undefined));
  return node;
}

/** @param {State} state */
export function sign(state) {
  return element('span.sign', { 'aria-hidden': 'true' }, SIGNS[state]);
}

/**
 * @param {State} state
 * @param {string} label
 */
export function badge(state, label = state) {
  return element(`span.badge.${state}`, {}, sign(state), label);
}

/**
 * Brings `target`'s children in line with these, keeping the nodes that are there: with them stay focus,
 * a selection of text and a click that is under way.
 * @param {Element} target
 * @param {Node[]} wanted
 */
export function patch(target, wanted) {
  const present = [...target.childNodes];
  for (const extra of present.slice(wanted.length)) extra.remove();
  wanted.forEach((next, index) => {
    const node = present[index];
    if (!node) target.append(next);
    else if (node instanceof Element && next instanceof Element && node.tagName === next.tagName) {
      for (const name of node.getAttributeNames()) if (!next.hasAttribute(name)) node.removeAttribute(name);
      for (const { name, value } of next.attributes) {
        if (node.getAttribute(name) !== value) node.setAttribute(name, value);
      }
      patch(node, [...next.childNodes]);
    } else if (!node.isEqualNode(next)) node.replaceWith(next);
  });
}
