/** Each check holds what Flotilla says or does about health against the hosts' truth. */
import type { Machine } from '../../src/crd/machine.ts';
import type { UnitSpec } from '../../src/crd/unit.ts';
import { instanceName, templateOf } from '../../src/unit/name.ts';
import { CURRENT } from './agent-version.ts';
import { API, BACKUP, FRONT, GPU, LIVENESS, portOf, TIMER, WORKER } from './health-workload.ts';
import { type Invariant, onProcess } from './invariants.ts';
import type { Story } from './story.ts';
import { endedByItself, endsOf, flawOf, isCrash, loopingContent, meetsCondition, serversOf } from './truth.ts';
import { TTL_MS, type World } from './world.ts';

/** Long enough for a standby to take over from a leader whose fault has just ended. */
const STATUS_LAG_MS = TTL_MS;

interface Wrong {
  readonly what: string;
  /** What tells it from others, if its words may change while it lasts. */
  readonly key?: string;
  readonly allowedMs?: number;
  /** The victims whose faults are no excuse. */
  readonly despite?: readonly string[];
}

/** Nothing stays wrong for long. Only time without a fault counts, since a fault may keep the news from the store. */
const onceSettled =
  (find: (story: Story) => Wrong[]): Invariant =>
  (story) => {
    const { world } = story;
    let since = new Map<string, number>();
    const look = () => {
      const now = world.clock.now();
      const wrongs = find(story);
      since = new Map(wrongs.map(({ what, key = what }) => [key, since.get(key) ?? now]));
      const overdue = wrongs.find(
        ({ what, key = what, allowedMs = STATUS_LAG_MS, despite = [] }) =>
          now - Math.max(since.get(key), story.faultsEndBesides(despite)) > allowedMs,
      );
      if (overdue) world.violate(overdue.what);
      else world.clock.after(1000, look);
    };
    look();
  };

const machinesOf = (world: World) => [...world.machines.values()];

function instancesOf({ unitName, replicas }: Partial<UnitSpec>) {
  return replicas ? Array.from({ length: replicas }, (_, index) => instanceName(unitName, `${index + 1}`)) : [unitName];
}

function takesUnits(world: World, name: string) {
  const { drain, unschedulable } = (world.store.peek('Machine', name) as Machine | undefined)?.spec ?? {};
  return !drain && !unschedulable;
}

/** For each instance of a Unit that is Ready for this reason, why it should not be. */
function flawsOf(story: Story, spec: UnitSpec, reason: string): [key: string, flaw: string | false | undefined][] {
  const { world } = story;
  const { unitName, content } = spec;
  if (reason === 'Succeeded') {
    const ran = world.history.some((event) => event.content === content && event.exit?.status === 0);
    return [[unitName, !ran && 'has never succeeded']];
  }
  if (reason === 'Loaded' && unitName === BACKUP) return [[unitName, lastRunFailed(story) && 'its last run failed']];
  if (reason !== 'Running' && reason !== 'Skipped') return [];
  if (spec.placement?.global) {
    return machinesOf(world)
      .filter(({ name, host }) => takesUnits(world, name) && meetsCondition(host, content))
      .map((machine) => [`${unitName} on ${machine.name}`, flawOf(story, machine, unitName)]);
  }
  return instancesOf(spec).map((unit) => {
    const flaws = machinesOf(world).map((machine) => flawOf(story, machine, unit));
    return [unit, flaws.every(Boolean) && (flaws.find((flaw) => flaw !== 'does not run') ?? 'runs nowhere')];
  });
}

/** A result is lost if its machine loses power or its Lease before it is told. Release 0.1.0 calls a failure Ready. */
function lastRunFailed(story: Story) {
  const last = story.world.history.findLast((event) => event.unit === BACKUP && endedByItself(event));
  return last && isCrash(last) && story.versions.length === 1 && !story.wasUnheardAt(last.machine, last.at);
}

export const readyMeansServing = onceSettled((story) =>
  story.world.units().flatMap(({ spec }) => {
    const { status, reason } = story.world.readiness(spec.unitName) ?? {};
    const flaws = status === 'True' ? flawsOf(story, spec, reason) : [];
    return flaws.flatMap(([key, flaw]) => (flaw ? { key, what: `${key} is called Ready, but ${flaw}` } : []));
  }),
);

export const loopIsNotLastGood = onceSettled((story) =>
  story.world.units().flatMap(({ spec, status }) => {
    const { world } = story;
    const revision = status?.scheduling?.lastGoodRevision;
    const content = revision && world.store.peek('Revision', revision)?.spec.content;
    const loops = (unit: string) => machinesOf(world).some((each) => loopingContent(story, each, unit) === content);
    // A timer's job that fails at each tick is in no loop, and nothing falls back on a job's revision.
    return content && spec.unitName !== BACKUP && instancesOf(spec).some(loops)
      ? { what: `${revision} keeps crashing, but is the last good` }
      : [];
  }),
);

const LOOP_ONSET_MS = 10_000;
const WRITE_WINDOW_MS = 15_000;

/** Counts the writes to a Unit and to the Assignment of an instance that has been in a loop for some time. */
export const loopWritesLittle: Invariant = (story) => {
  const { world } = story;
  const writes: { name: string; machine?: string; at: number }[] = [];
  const updateStatus = world.store.updateStatus.bind(world.store);
  world.store.updateStatus = async (current, status, signal) => {
    const written = await updateStatus(current, status, signal);
    const { unitName, machine } = current.spec;
    if (unitName) writes.push({ name: unitName, machine, at: world.clock.now() });
    return written;
  };
  onProcess('stop', (event) => {
    const { unit, machine, content, at } = event;
    if (!isCrash(event) || story.versions.length > 1) return false;
    const crashes = world.history.filter((each) => each.content === content && isCrash(each));
    const first = crashes.find((each) => each.unit === unit && each.machine === machine);
    // After a boot the loop begins anew.
    const loopMs = Math.min(at - first.at, world.machine(machine).host.uptime());
    if (!loopingContent(story, world.machine(machine), unit) || loopMs < LOOP_ONSET_MS + WRITE_WINDOW_MS) return false;
    const recent = writes.filter((write) => write.at > at - WRITE_WINDOW_MS);
    const own = recent.filter((write) => write.name === unit && write.machine === machine).length;
    // The instances that crash share the writes to their Unit.
    const sharers = new Set(crashes.map((each) => `${each.unit} ${each.machine}`)).size;
    const shared = recent.filter((write) => !write.machine && write.name === (templateOf(unit) ?? unit)).length;
    const cost = own + shared / sharers;
    return cost >= WRITE_WINDOW_MS / 1000 && `the crash loop of ${unit} costs ${cost} writes in ${WRITE_WINDOW_MS} ms`;
  })(story);
};

/** Only liveness restarts a process into the unit file that it has, unless its user asks. */
export const livenessSparesTheLiving = onProcess('stop', (event, { world, restarts }) => {
  const { unit, machine, content, invocationID, exit } = event;
  const { systemd } = world.machine(machine).host;
  const { job, definition } = systemd.inMemory(unit);
  const restarted = exit && job?.type === 'restart' && definition.content === content;
  // Restart= may bring it onto a new file before its agent has carried out that change, which is then still owed.
  const stops = world.history.filter((each) => each.type === 'stop' && each.unit === unit && each.machine === machine);
  const earlier = stops.slice(0, -1).findLast((each) => each.content !== content || !endedByItself(each));
  const owed = earlier !== undefined && endedByItself(earlier);
  const excused = owed || systemd.frozen.has(invocationID) || restarts.includes(templateOf(unit) ?? unit);
  return portOf(content) && restarted && !excused && `${unit} is restarted on ${machine} although it answers`;
});

export const livenessRevivesTheFrozen = onceSettled(({ world }) =>
  machinesOf(world).flatMap(({ name, host: { systemd } }) =>
    [...systemd.processes.values()]
      .filter(({ invocationID }) => systemd.frozen.has(invocationID))
      .map(({ unit, invocationID }) => {
        const noticedMs = (LIVENESS.failureThreshold + 1) * LIVENESS.periodSeconds * 1000;
        const failures = endsOf(world, unit, name).filter(
          (end) => isCrash(end) || systemd.frozen.has(end.invocationID),
        ).length;
        const backOffMs = Math.min(2500 * 2 ** failures, 160_000);
        return {
          key: `${name}/${invocationID}`,
          what: `${unit} stays frozen on ${name}`,
          allowedMs: noticedMs + backOffMs,
        };
      }),
  ),
);

export const portsAreExclusive = onProcess('start', ({ unit, machine, content }, { world }) => {
  const port = portOf(content);
  const { processes } = world.machine(machine).host.systemd;
  const holder = port && [...processes.values()].find((each) => each.unit !== unit && portOf(each.content) === port);
  return holder && `${unit} and ${holder.unit} both hold port ${port} on ${machine}`;
});

/** Each run that its timer did not start uses up a request. */
export const requestRunsOnce: Invariant = (story) => {
  let runs = 0;
  onProcess('start', ({ unit, machine }, { world, runRequests }) => {
    // A timer starts its job before it arms itself again, so its tick is still due.
    const timer = world.machine(machine).host.systemd.inMemory(TIMER);
    const ticks = timer?.activeState === 'active' && timer.nextElapse <= world.clock.date().getTime() + 1;
    if (unit !== BACKUP || ticks) return false;
    return ++runs > runRequests.length && `${unit} ran ${runs} times for ${runRequests.length} requests`;
  })(story);
};

export const requestSucceedsTruly = onceSettled(({ world, runRequests }) => {
  const { token, state } = world.unit(BACKUP)?.status?.runRequest ?? {};
  if (state !== 'Succeeded') return [];
  const asked = runRequests.find((request) => request.token === token).at;
  const runs = world.history.filter(({ unit, at }) => unit === BACKUP && at >= asked);
  const began = runs.filter(({ type }) => type === 'start').map(({ invocationID }) => invocationID);
  const succeeded = runs.some(({ exit, invocationID }) => exit?.status === 0 && began.includes(invocationID));
  return succeeded ? [] : [{ what: `${token} is called a success, but no run since was one`, allowedMs: 0 }];
});

/** A machine without power is given up after one TTL. */
export const failoverIsNotBlocked = onceSettled((story) => {
  const { world } = story;
  const despite = machinesOf(world).flatMap(({ name, poweredOn }) => (poweredOn ? [] : name));
  const homeless = world.readiness(FRONT) && !story.editing && world.hostsOf(FRONT).length === 0;
  const hasRoom = () => machinesOf(world).some(({ name, poweredOn }) => poweredOn && takesUnits(world, name));
  const isSteady = (unit: string) =>
    serversOf(story, unit).some(({ host }) => !host.systemd.inMemory(unit).behaviour.exit);
  if (!homeless || !hasRoom() || !instancesOf(world.unit(WORKER)?.spec ?? {}).some(isSteady)) return [];
  return [
    { what: `${FRONT} runs nowhere, although its dependency serves`, allowedMs: TTL_MS + STATUS_LAG_MS, despite },
  ];
});

/** For stories in which only edits and drains stop anything. */
export const badRevisionCostsOne = onProcess('stop', ({ unit, content }, story) => {
  const { world } = story;
  const name = templateOf(unit) ?? unit;
  if (name === API || name === WORKER) {
    const up = instancesOf(world.unit(name).spec).filter((each) => serversOf(story, each).length > 0).length;
    return up < 2 && `only ${up} of 3 replicas of ${name} serve`;
  }
  // Release 0.1.0 cannot tell a global unit that served here before from one that never did.
  if (name !== GPU || story.versions.some((version) => version !== CURRENT)) return false;
  const down = machinesOf(world).filter(
    (machine) => meetsCondition(machine.host, content) && flawOf(story, machine, unit),
  );
  return down.length > 1 && `${unit} serves on none of ${down.map((machine) => machine.name)}`;
});
