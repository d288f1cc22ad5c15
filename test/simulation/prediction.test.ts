import { describe, expect, it } from 'vitest';
import { applyObjects } from '../../src/apply/apply.ts';
import { describeChange, isNews } from '../../src/apply/changes.ts';
import { predictOnline } from '../../src/cli/commands/plan.ts';
import { isRetired } from '../../src/crd/assignment.ts';
import { MachineKind } from '../../src/crd/machine.ts';
import { draft } from '../../src/crd/resource.ts';
import { compileGlobs } from '../../src/unit/glob.ts';
import { unitDraft } from '../support/objects.ts';
import { seededRandom } from '../support/virtual-clock.ts';
import { World } from './world.ts';

const SEEDS = Number(process.env.PREDICTION_SEEDS ?? 30);
const APPLIES = 6;
/** Longer than any pause within a rollout. */
const QUIET_MS = 6000;
const MACHINES = ['m1', 'm2', 'm3', 'm4'];
const UNITS = ['api@.service', 'cache.service', 'db.service', 'log.service', 'side@.service', 'web@.service'];
const signal = new AbortController().signal;

/** A folder of manifests that a team keeps editing. */
class Folder {
  readonly #files = new Map();
  readonly #random;

  constructor(seed) {
    this.#random = seededRandom(seed);
    for (const name of MACHINES) this.#editMachine(name);
    for (const name of UNITS) this.#editUnit(name);
  }

  get drafts() {
    return [...this.#files.values()];
  }

  edit() {
    for (let count = this.#pick(1, 2, 3, 4); count > 0; count--) {
      const unit = this.#pick(...UNITS);
      this.#pick(
        () => this.#editMachine(this.#pick(...MACHINES)),
        () => this.#files.delete(unit),
        () => this.#editUnit(unit),
        () => this.#editUnit(unit, 'content'),
        () => this.#editUnit(unit, this.#pick('replicas', 'placement', 'desiredState')),
      )();
    }
  }

  #pick(...choices) {
    return choices[Math.floor(this.#random() * choices.length)];
  }

  #editMachine(name) {
    const spec = { metadata: { zone: this.#pick('a', 'b') }, unschedulable: this.#pick(true, false, false, false) };
    this.#files.set(name, draft(MachineKind, { name }, spec));
  }

  /** Draws the whole spec anew, or only one field. */
  #editUnit(name, field?) {
    const spec = {
      content: `${this.#pick('', '# note\n')}[Service]\nExecStart=/bin/serve v${this.#pick(1, 2, 3)}\n`,
      replicas: name.includes('@') ? this.#pick(1, 2, 3, 5) : undefined,
      desiredState: this.#pick('loaded', 'inactive', ...Array(8).fill('launched')),
      placement: this.#placement(name),
    };
    const old = field && this.#files.get(name)?.spec;
    this.#files.set(name, unitDraft(name, old ? { ...old, [field]: spec[field] } : spec));
  }

  #placement(name) {
    const zone = this.#pick({}, {}, { machineMetadata: { zone: [this.#pick('a', 'b')] } });
    if (name === 'log.service') return { ...zone, global: true };
    if (name === 'side@.service') return { machineOf: [this.#pick('web@%i.service', 'api@%i.service')] };
    const pinned = { machineID: this.#pick(...MACHINES) };
    return {
      ...zone,
      ...this.#pick({}, { conflicts: ['%p@*'] }, { conflicts: ['db*'] }, { spreadBy: ['zone'] }, pinned),
    };
  }
}

async function comeToRest(world) {
  const state = () =>
    world
      .assignments()
      .map(({ metadata }) => metadata.resourceVersion)
      .join();
  for (let before; before !== state(); await world.clock.advance(QUIET_MS)) before = state();
}

/** Every process on the hosts. */
function processes(world) {
  return new Map(
    [...world.machines].flatMap(([machine, { host }]) =>
      [...host.systemd.processes.values()].map(({ unit, invocationID }) => [`${unit} on ${machine}`, invocationID]),
    ),
  );
}

function observedEffects(before, after) {
  const effect = (place) => (!before.has(place) ? 'start' : after.has(place) ? 'restart' : 'stop');
  const places = [...new Set([...before.keys(), ...after.keys()])];
  return places.filter((place) => before.get(place) !== after.get(place)).map((place) => `${effect(place)} ${place}`);
}

/** A move of a unit that is only loaded shows in the placements, not in the processes. */
function predictedEffects({ changes }, before, after) {
  return changes.flatMap(({ action, unit, machine, from }) => {
    const [origin, place] = [`${unit} on ${from}`, `${unit} on ${machine}`];
    if (action === 'move')
      return [before.has(origin) ? `stop ${origin}` : [], after.has(place) ? `start ${place}` : []].flat();
    return ['start', 'restart', 'stop'].includes(action) ? `${action} ${place}` : [];
  });
}

const placedIn = (world) => world.assignments().filter((each) => !isRetired(each));

/** Whether a newcomer waited for rivals to stop on several machines. The one that finishes first gets it. */
function racedForRoom(before, after) {
  const only = (these, others) => these.filter((a) => !others.some((b) => a.metadata.uid === b.metadata.uid));
  const repels = (a, b) => compileGlobs(a.spec.conflicts ?? [])(b.spec.unitName);
  return only(after, before).some((newcomer) => {
    const rivals = only(before, after).filter((left) => repels(newcomer, left) || repels(left, newcomer));
    return new Set(rivals.map(({ spec }) => spec.machine)).size > 1;
  });
}

function summary(placements, pending, effects, withMachines) {
  const lines = [
    ...placements.map(({ unit, machine }) => `placed ${unit} on ${machine}`),
    ...pending.map(({ unit, reason }) => `pending ${unit}: ${reason}`),
    ...effects,
  ];
  return lines.map((line) => (withMachines ? line : line.replace(/\bm\d\b/g, 'a machine'))).sort();
}

const folderOwner = { owner: { via: 'apply', id: 'folder' }, prune: true };

async function apply(world, drafts) {
  const applied = [];
  const hooks = { random: world.random, report: (change) => isNews(change) && applied.push(describeChange(change)) };
  await world.clock.resolve(applyObjects(world.spawn('user').link, { drafts, policy: folderOwner }, hooks, signal));
  await comeToRest(world);
  return applied.join(', ');
}

describe("plan's prediction", () => {
  it.each(Array.from({ length: SEEDS }, (_, index) => index + 1))('is what apply then does, seed %i', async (seed) => {
    const world = await World.started({ seed, machines: Object.fromEntries(MACHINES.map((name) => [name, {}])) });
    const folder = new Folder(seed);
    for (let step = 0; step < APPLIES; step++, folder.edit()) {
      const prediction = await predictOnline(world.store, { drafts: folder.drafts, policy: folderOwner }, signal);
      const [placedBefore, before] = [placedIn(world), processes(world)];
      const applied = await apply(world, folder.drafts);
      const [placed, after] = [placedIn(world), processes(world)];

      const placements = placed.map(({ spec }) => ({ unit: spec.unitName, machine: spec.machine }));
      const pending = world.units().flatMap(({ status }) => status.scheduling?.pending ?? []);
      const exact = !racedForRoom(placedBefore, placed);
      expect(summary(placements, pending, observedEffects(before, after), exact), `step ${step}: ${applied}`).toEqual(
        summary(prediction.placements, prediction.pending, predictedEffects(prediction, before, after), exact),
      );
    }
    expect(world.history.length).toBeGreaterThan(0);
    expect(world.violations).toEqual([]);
  });
});

describe('one apply', () => {
  const content = '[Service]\nExecStart=/bin/serve\n';

  it('renames a Unit without restarting it', async () => {
    const world = await World.started();
    const web = unitDraft('web.service', { content });
    await apply(world, [web]);
    expect(await apply(world, [{ ...web, metadata: { name: 'frontend' } }])).toContain('unit/web pruned');
    expect(world.history.map(({ type }) => type)).toEqual(['start']);
  });

  it('renames a metadata key on a Machine and in a rule without stopping the unit', async () => {
    const world = await World.started();
    for (const key of ['role', 'class']) {
      const db = unitDraft('db.service', { content, placement: { machineMetadata: { [key]: ['db'] } } });
      await apply(world, [draft(MachineKind, { name: 'm2' }, { metadata: { [key]: 'db' } }), db]);
    }
    expect(world.history).toMatchObject([{ type: 'start', machine: 'm2' }]);
  });
});
