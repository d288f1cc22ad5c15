import { describe, expect, it } from 'vitest';
import { compileUnit } from '../../../src/unit/compile.ts';
import { unitDraft } from '../../support/objects.ts';
import { machineObjects, PlannedCluster, stored } from '../../support/planned-cluster.ts';
import { seededRandom } from '../../support/virtual-clock.ts';

const SEEDS = 120 * Number(process.env.FUZZ_FACTOR ?? 1);
const NAMES = ['a', 'b', 'c', 'd', 'e', 'f'];

function generate(seed) {
  const random = seededRandom(seed);
  const chance = (odds) => random() < odds;
  const pick = (list) => list[Math.floor(random() * list.length)];
  const machine = () => ({
    metadata: { region: pick(['eu', 'us']), zone: pick(['1', '2', '3']) },
    memory: pick(['2Gi', '4Gi']),
    unschedulable: chance(0.1),
  });
  const unit = (name) => {
    const global = chance(0.15);
    const replaces = !global && chance(0.1) ? [`${pick(NAMES)}@*`] : [];
    const placement = {
      global,
      replaces,
      machineID: !global && chance(0.1) ? pick(['m0', 'm1', 'm9']) : undefined,
      machineMetadata: chance(0.25) ? { region: [pick(['eu', 'us'])] } : undefined,
      matchExpressions: chance(0.15)
        ? [{ key: 'zone', operator: pick(['NotIn', 'Gt', 'Lt']), values: ['2'] }]
        : undefined,
      machineOf: global
        ? []
        : NAMES.filter(() => chance(0.07)).map((other) => `${other}@${pick(['%i', '%i', '1'])}.service`),
      conflicts: replaces.length > 0 ? [] : NAMES.filter(() => chance(0.1)).map((other) => `${other}@*`),
      spreadBy: chance(0.2) ? ['zone'] : undefined,
    };
    const draft = unitDraft(`${name}@.service`, {
      replicas: pick([1, 1, 2, 3]),
      placement,
      resources: chance(0.3) ? { memory: '1Gi' } : undefined,
      onMachineLoss: pick(['move', 'move', 'fence']),
      update: { maxUnavailable: '100%' },
    });
    try {
      compileUnit(draft);
      return draft;
    } catch {
      return unit(name);
    }
  };
  const machines = Object.fromEntries(Array.from({ length: pick([1, 2, 3, 4]) }, (_, i) => [`m${i}`, machine()]));
  const shuffle = (list) =>
    list
      .map((item) => [random(), item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  return { machines, units: NAMES.map(unit), machine, unit, pick, shuffle };
}

const objectsOf = ({ machines, units }) => [
  ...Object.entries(machines).flatMap(([name, options]) => machineObjects(name, options)),
  ...units.map((unit) => stored(unit)),
];

/** The rules once more, written naively and with none of the scheduler's code. */
class Referee {
  constructor({ machines, units }, cluster) {
    this.machines = machines;
    this.instances = units.flatMap(({ spec }) =>
      Array.from({ length: spec.replicas }, (_, i) => ({
        ...spec.placement,
        name: spec.unitName.replace('@', `@${i + 1}`),
        gibibytes: spec.resources ? 1 : 0,
        machineOf: spec.placement.machineOf.map((target) => target.replace('%i', i + 1)),
      })),
    );
    // An instance whose edit cannot be applied runs on under its old rules, which this referee does not know.
    const waiting = [...cluster.dryRun.reports.values()].flatMap(({ pending }) => pending.map(({ unit }) => unit));
    this.unsettled = cluster.active.filter(({ unitName }) => waiting.includes(unitName)).map(({ machine }) => machine);
    this.placed = cluster.active.map(({ unitName, machine, resources }) => ({
      machine,
      claimed: resources ? 1 : 0,
      instance: this.instances.find(({ name }) => name === unitName),
    }));
  }

  /** The rule that this instance breaks on that machine, among the others that are there. */
  breach(instance, name) {
    const { metadata } = this.machines[name];
    const others = this.on(name)
      .map((each) => each.instance)
      .filter((other) => other !== instance);
    const matches = (globs, other) => globs.some((glob) => other.name.startsWith(glob.slice(0, -1)));
    const zone = Number(metadata.zone);
    const [expression] = instance.matchExpressions ?? [];
    if (instance.machineID && instance.machineID !== name) return 'MachineID';
    if (instance.machineMetadata && instance.machineMetadata.region[0] !== metadata.region) return 'MachineMetadata';
    if (expression && !{ NotIn: zone !== 2, Gt: zone > 2, Lt: zone < 2 }[expression.operator])
      return 'matchExpressions';
    if (others.some((other) => matches(instance.conflicts, other) || matches(other.conflicts, instance)))
      return 'Conflicts';
    if (others.some((other) => matches(other.replaces, instance) && !matches(instance.replaces, other)))
      return 'Replaces';
    const beside = (target) => target === instance.name || others.some((other) => other.name === target);
    return instance.machineOf.every(beside) ? undefined : 'MachineOf';
  }

  on(machine) {
    return this.placed.filter((each) => each.machine === machine);
  }

  free(machine) {
    return (
      Number.parseInt(this.machines[machine].memory, 10) -
      this.on(machine).reduce((sum, { claimed }) => sum + claimed, 0)
    );
  }

  get violations() {
    const broken = this.placed.flatMap(({ instance, machine }) => {
      const rule = this.breach(instance, machine);
      return rule ? `${instance.name} breaks ${rule} on ${machine}` : [];
    });
    const twice = this.instances.filter(
      (each) => !each.global && this.placed.filter(({ instance }) => instance === each).length > 1,
    );
    const full = Object.keys(this.machines).filter((machine) => this.free(machine) < 0);
    return [
      ...broken,
      ...twice.map(({ name }) => `${name} is placed twice`),
      ...full.map((name) => `${name} is overcommitted`),
    ];
  }

  /** Instances that are missing from a machine that would take them as it is. */
  get needlesslyPending() {
    return this.instances.flatMap((instance) =>
      Object.keys(this.machines).flatMap((name) => {
        const placed = this.placed.some(
          (each) => each.instance === instance && (!instance.global || each.machine === name),
        );
        const closed = (this.machines[name].unschedulable && !instance.global) || this.unsettled.includes(name);
        // Replaces has its own test: what it evicts may be needed by others.
        const fits =
          !closed &&
          !this.breach(instance, name) &&
          this.free(name) >= instance.gibibytes &&
          instance.replaces.length === 0;
        return !placed && fits ? `${instance.name} could be on ${name}` : [];
      }),
    );
  }
}

const forEachSeed = (check) => {
  for (let seed = 1; seed <= SEEDS; seed++) check(generate(seed), `seed ${seed}`);
};

describe('a plan, over random clusters', () => {
  it('breaks no rule, and leaves nothing pending that could be placed', () => {
    let placed = 0;
    forEachSeed((world, seed) => {
      const referee = new Referee(world, new PlannedCluster(objectsOf(world)));
      expect(referee.violations, seed).toEqual([]);
      expect(referee.needlesslyPending, seed).toEqual([]);
      placed += referee.placed.length;
    });
    expect(placed).toBeGreaterThan(SEEDS * 3);
  });

  it('does not depend on the order of its input', () => {
    forEachSeed((world, seed) => {
      const objects = objectsOf(world);
      const [first, second] = [objects, world.shuffle(objects)].map((each) => new PlannedCluster(each).dryRun);
      expect(second.actions, seed).toEqual(first.actions);
      expect(second.reports, seed).toEqual(first.reports);
    });
  });

  it('holds after any change of units or machines, and a new scheduler then has nothing to do', () => {
    forEachSeed((world, seed) => {
      const cluster = new PlannedCluster(objectsOf(world));
      for (let step = 0; step < 4; step++) {
        if (step % 2 === 0) {
          const index = world.pick([0, 1, 2, 3, 4, 5]);
          world.units[index] = world.unit(NAMES[index]);
          const unit = world.units[index];
          cluster.apply(unit);
          // Copies run on if the new rules match no machine. The user does as the message says.
          const { pending } = cluster.dryRun.reports.get(unit.metadata.name);
          if (pending.some(({ reason }) => reason.endsWith('mend them, or unload the Unit'))) {
            cluster.apply({ ...unit, spec: { ...unit.spec, desiredState: 'inactive' } });
            cluster.apply(unit);
          }
        } else {
          const name = world.pick([...Object.keys(world.machines), 'm9']);
          world.machines[name] = { ...world.machine(), memory: world.machines[name]?.memory ?? '4Gi' };
          cluster.machine(name, world.machines[name]);
        }
        const referee = new Referee(world, cluster);
        expect(referee.violations, `${seed}, step ${step}`).toEqual([]);
        expect(referee.needlesslyPending, `${seed}, step ${step}`).toEqual([]);
        const assignments = [...cluster.dryRun.state.assignments()].map(({ assignment }) => assignment);
        const again = new PlannedCluster(world.shuffle([...objectsOf(world), ...assignments]));
        expect(again.dryRun.actions, `${seed}, step ${step}`).toEqual([]);
      }
    });
  });
});
