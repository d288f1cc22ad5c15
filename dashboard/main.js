/** @import { UnitDetails } from '../src/api/dashboard/views.ts' */
import { fetchDetails, Refused, signIn, updates } from './connection.js';
import { unitDetails } from './details.js';
import { badge, patch } from './elements.js';
import { Cluster } from './model.js';
import { overview } from './overview.js';

const RETRY_MS = 2000;

/** @type {<Type extends HTMLElement>(id: string, type: new () => Type) => Type} */
const byId = (id, type) => {
  const found = document.getElementById(id);
  if (found instanceof type) return found;
  throw new Error(`the page has no #${id}`);
};
const filter = byId('filter', HTMLInputElement);
const dialog = byId('details', HTMLDialogElement);
const main = byId('cluster', HTMLElement);

/** @type {Cluster | undefined} */
let cluster;
/** @type {Record<string, number>} */
let pages = {};
/** @type {{ name: string, generation?: number, details: UnitDetails | string } | undefined} */
let opened;

function render() {
  patch(main, cluster ? overview(cluster.select(filter.value), pages) : []);
  if (!cluster || !opened) return dialog.close();
  const { name } = opened;
  const unit = cluster.units.get(name);
  if (unit && unit.generation !== opened.generation) void loadDetails(opened, unit.generation);
  const instances = cluster.select('').machines.flatMap((each) => each.instances.filter(({ unit }) => unit === name));
  patch(dialog, unitDetails(name, unit, instances, opened.details));
  if (!dialog.open) dialog.showModal();
}

/**
 * @param {NonNullable<typeof opened>} target
 * @param {number | undefined} generation
 */
async function loadDetails(target, generation) {
  target.generation = generation;
  const details = await fetchDetails(target.name).catch(String);
  if (target.generation === generation) target.details = details;
  render();
}

/**
 * @param {'ready' | 'pending' | 'lost'} state
 * @param {string} label
 */
function showConnection(state, label) {
  patch(byId('connection', HTMLElement), [badge(state, label)]);
  main.classList.toggle('stale', state !== 'ready');
}

/** Keeps showing the last picture until the new connection has delivered a whole one. */
async function follow() {
  const fresh = new Cluster();
  for await (const update of updates()) {
    if (update.synced) {
      fresh.apply(update);
      cluster = fresh;
      render();
      showConnection('ready', 'Live');
    } else showConnection('lost', 'The server cannot reach the store');
  }
}

/**
 * Resolves when a token has been typed, or has arrived in the address.
 * @param {string} refusal
 */
async function askForToken(refusal) {
  const [form, token] = [byId('sign-in', HTMLFormElement), byId('token', HTMLInputElement)];
  cluster = undefined;
  render();
  showConnection('pending', 'Not signed in');
  byId('refusal', HTMLElement).textContent = `The server says: ${refusal}.`;
  form.hidden = false;
  await new Promise((resolve) => {
    addEventListener('hashchange', resolve, { once: true });
    form.onsubmit = (event) => {
      event.preventDefault();
      resolve(signIn(token.value.trim()));
    };
  });
  form.reset();
  form.hidden = true;
}

/** A fragment is never sent to a server, and is taken out of the address bar at once. */
function takeTokenFromAddress() {
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (!token) return;
  signIn(token);
  history.replaceState(null, '', location.pathname);
}

addEventListener('hashchange', takeTokenFromAddress);
filter.addEventListener('input', () => {
  pages = {};
  render();
});
dialog.addEventListener('close', () => {
  if (!dialog.open) opened = undefined;
});
document.addEventListener('click', ({ target }) => {
  const { unit, section, page, close } = (target instanceof Element && target.closest('button')?.dataset) || {};
  if (unit) opened = { name: unit, details: 'Loading…' };
  else if (section) pages[section] = Number(page);
  else if (close !== undefined) opened = undefined;
  else return;
  render();
});

takeTokenFromAddress();
for (;;) {
  const error = await follow().catch((/** @type {unknown} */ error) => error);
  if (error instanceof Refused) await askForToken(error.message);
  else {
    showConnection('lost', `Reconnecting${error instanceof Error ? `: ${error.message}` : ''}`);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
