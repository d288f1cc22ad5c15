/** What no edit may do, judged by the hosts' processes and by the specs that the user wrote. */
import type { Unit, UnitSpec } from '../../src/crd/unit.ts';
import { matchesAny } from '../../src/unit/glob.ts';
import { expandSpecifiers, templateOf } from '../../src/unit/name.ts';
import { BASE, BOUND, CLOCK, ECHO, NEEDY, SOCKET, STACK, TICK, TICK_MS } from './edit-workload.ts';
import { type Invariant, onProcess } from './invariants.ts';
import type { Story } from './story.ts';
import { endedByItself } from './truth.ts';
import type { ProcessEvent } from './world.ts';

const firstNameOf = (unit: string) => unit.replace(/^(new|other)-/, '');
const familyOf = (unit: string) => firstNameOf(templateOf(unit) ?? unit);

/** How many instances the spec asks for. Rules that leave no machine are a mistake, and ask for no removal. */
function sizeOf({ desiredState = 'launched', replicas, instances, placement = {}, unitName }: UnitSpec) {
  if (desiredState !== 'launched' && unitName !== ECHO) return 0;
  const { global, machineMetadata, matchExpressions } = placement;
  const zones = ['a', 'b'].filter(
    (zone) => (machineMetadata?.zone?.includes(zone) ?? true) && matchExpressions?.[0].values?.[0] !== zone,
  );
  return (replicas ?? instances?.length ?? 1) * (global ? 2 * zones.length || 4 : 1);
}

function allowanceOf(spec: UnitSpec) {
  const { maxUnavailable = 1, maxFailed = 0 } = spec.update ?? {};
  const whole = sizeOf({ ...spec, desiredState: 'launched' });
  return maxFailed + (maxUnavailable === '50%' ? Math.max(1, Math.floor(whole / 2)) : Number(maxUnavailable));
}

/** The two copies of a move are one instance. */
function runningOf({ world }: Story, family: string, global: boolean) {
  const copies = [...world.machines.values()].flatMap(({ name, host }) =>
    [...host.systemd.processes.values()]
      .filter(({ unit, content }) => familyOf(unit) === family && !content.includes('ExecStart=/bin/false'))
      .map(({ unit }) => (global ? `${unit} on ${name}` : unit)),
  );
  return new Set(copies).size;
}

/** A global unit is scaled down by the machines on which its Conflicts find a rival, too. */
function repelledOf({ world }: Story, { placement = {}, unitName, replicas, instances }: UnitSpec) {
  const globs = placement.global ? placement.conflicts?.map((glob) => expandSpecifiers(glob, unitName)) : undefined;
  const rivals = world
    .assignments()
    .filter(({ spec }) => matchesAny(globs, spec.unitName) && spec.unitName !== unitName);
  const machines = new Set(rivals.map(({ spec }) => spec.machine)).size;
  const perMachine = replicas ?? instances?.length ?? 1;
  return machines === world.machines.size && perMachine === 1 ? 0 : machines * perMachine;
}

/** Instances that an earlier edit has left with no machine hold up no update or move, only a further removal. */
function placelessBeside({ world }: Story, { unit, machine }: ProcessEvent, size: number) {
  const { spec: own } =
    world.assignments().find(({ spec }) => spec.unitName === unit && spec.machine === machine) ?? {};
  if (!own || own.global || (own.desiredState === 'inactive' && !own.moving && !own.renamedTo)) return 0;
  const { status } = world.unit(familyOf(unit));
  const inTransit = status?.scheduling?.inTransit?.map((each) => each.unit) ?? [];
  const placed = world.assignments().flatMap(({ spec }) => (spec.unit === own.unit ? spec.unitName : []));
  return Math.max(0, size - new Set([...placed, ...inTransit]).size);
}

/** Guarantee 11. Until a Unit is at rest again, the most lenient of the specs that it has had since then counts. */
export const editsKeepThePace: Invariant = (story) => {
  const { world } = story;
  const since = new Map<string, { specs: Set<UnitSpec>; repelled?: number }>();
  const look = () => {
    for (const name of story.workload.names) {
      const spec = world.unit(name)?.spec;
      if (!spec) continue;
      const running = runningOf(story, name, Boolean(spec.placement?.global));
      const rests = world.readiness(name)?.status === 'True' && running === sizeOf(spec);
      if (rests) since.set(name, { specs: new Set() });
      since.get(name)?.specs.add(spec);
    }
    world.clock.after(500, look);
  };
  look();
  const update = world.store.update.bind(world.store);
  world.store.update = async (current, edit, signal) => {
    const written = await update(current, edit, signal);
    if (written.kind === 'Unit')
      since.get(familyOf((written as Unit).spec.unitName))?.specs.add((written as Unit).spec);
    return written;
  };
  onProcess('stop', (event) => {
    const family = familyOf(event.unit);
    const specs = [...(since.get(family)?.specs ?? [])];
    if (specs.length === 0 || endedByItself(event) || family === TICK) return false;
    // Stopping a Unit means more, also for those that are tied to it.
    const tied = [BOUND, NEEDY].includes(family) ? [world.unit(BASE).spec, ...(since.get(BASE)?.specs ?? [])] : [];
    if (tied.some((spec) => sizeOf(spec) === 0)) return void since.delete(family);
    const window = since.get(family);
    window.repelled = Math.max(window.repelled ?? 0, ...specs.map((spec) => repelledOf(story, spec)));
    const allowance = Math.max(...specs.map(allowanceOf));
    const size = Math.min(...specs.map(sizeOf)) - window.repelled;
    const floor = size - allowance - Math.min(allowance, placelessBeside(story, event, size));
    const running = runningOf(
      story,
      family,
      specs.some(({ placement }) => placement?.global),
    );
    return running < floor && `an edit leaves ${running} instances of ${family}, and not at least ${floor}`;
  })(story);
};

/** The two would contend for their ports and their data. */
export const renamesNeverOverlap = onProcess('start', ({ unit, machine }, { world }) => {
  const twin = world
    .machine(machine)
    .host.running()
    .find((other) => other !== unit && firstNameOf(other) === firstNameOf(unit));
  return twin && `${unit} starts on ${machine} while it still runs there as ${twin}`;
});

export const targetKeepsItsMembers = onProcess(
  'stop',
  ({ unit, machine }) => unit === STACK && `${STACK} stops on ${machine}`,
);

/** For stories without machine faults. Ticks that fall into one gap make one run, as they do under systemd. */
export const ticksRunOnce: Invariant = (story) => {
  const { world } = story;
  const slotNow = () => Math.floor(world.clock.date().getTime() / TICK_MS);
  let last: number | undefined;
  world.listeners.push(({ type, unit, exit, machine }) => {
    if (unit === TICK && type === 'stop' && exit?.status !== 0)
      world.violate(`a run of ${TICK} is cut off on ${machine}`);
    if (unit === TICK && type === 'start') {
      if (slotNow() === last) world.violate(`one tick of ${CLOCK} runs twice`);
      last = slotNow();
    }
    if (unit !== CLOCK || type !== 'start') return;
    if (world.hostsOf(CLOCK).length > 1) world.violate(`${CLOCK} is armed on two machines`);
    if (last === undefined) return;
    const due = slotNow();
    world.clock.after(5000, () => {
      const armed = world.hostsOf(CLOCK).includes(machine) && world.unit(CLOCK);
      if (armed && last < due) world.violate(`a tick of ${CLOCK} is lost on the way to ${machine}`);
    });
  });
};

/** No check: clients keep every socket busy, so that its service always runs. */
export const clients: Invariant = ({ world }) => {
  const knock = () => {
    for (const { host } of world.machines.values()) if (host.systemd.inMemory(SOCKET)) host.systemd.connect(SOCKET);
    world.clock.after(700, knock);
  };
  knock();
};
