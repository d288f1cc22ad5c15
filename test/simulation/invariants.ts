/** Each check watches the hosts' processes, and so judges by what really runs. */
import { isRetired } from '../../src/crd/assignment.ts';
import { sameJson } from '../../src/crd/json.ts';
import { isHeld } from '../../src/crd/lease.ts';
import { templateOf } from '../../src/unit/name.ts';
import type { Story } from './story.ts';
import { inConflict, isFenced, isGlobal, isJob, waits } from './workload.ts';
import { type ProcessEvent, TTL_MS, type World } from './world.ts';

export type Invariant = (story: Story) => void;

export const onProcess =
  (type: ProcessEvent['type'], check: (event: ProcessEvent, story: Story) => string | false | undefined): Invariant =>
  (story) => {
    story.world.listeners.push((event) => {
      const problem = event.type === type && check(event, story);
      if (problem) story.world.violate(problem);
    });
  };

export const fencedRunsOnce = onProcess('start', ({ unit }, { world }) => {
  const hosts = world.hostsOf(unit);
  return isFenced(unit) && hosts.length > 1 && `the fenced ${unit} runs on ${hosts}`;
});

export const conflictsHold = onProcess('start', ({ unit, machine }, { world }) => {
  const rival = world
    .machine(machine)
    .host.running()
    .find((other) => inConflict(unit, other));
  return rival && `${unit} runs beside ${rival} on ${machine}`;
});

export const waitRunsOnce = onProcess('start', ({ unit }, { world, released }) => {
  const hosts = world.hostsOf(unit);
  return waits(unit) && !released && hosts.length > 1 && `${unit} runs on ${hosts} without a release`;
});

/** Two Assignments of one instance both run only if one takes over from the other, or has been told to stop. */
export const onlyMovesOverlap = onProcess('start', ({ unit, machine }, { world }) => {
  const hosts = world.hostsOf(unit);
  const [a, b] = world
    .assignments()
    .filter((each) => each.spec.unitName === unit && !isRetired(each) && hosts.includes(each.spec.machine));
  if (isGlobal(unit) || !b || a.spec.machine === b.spec.machine) return false;
  const moves = a.spec.succeeds === b.metadata.uid || b.spec.succeeds === a.metadata.uid;
  return !moves && `a second copy of ${unit} starts on ${machine}, and is no part of a move`;
});

export const waitStays = onProcess('start', ({ unit, machine }, { world }) => {
  const home = waits(unit) && world.history.find((event) => event.unit === unit)?.machine;
  return home && home !== machine && `${unit} moved from ${home} to ${machine}`;
});

/** Once more for each restart request, and each time that it moves while its user has it stopped. */
export const jobRunsOnce: Invariant = (story) => {
  const { world, restarts } = story;
  let movesWhileStopped = 0;
  const create = world.store.create.bind(world.store);
  world.store.create = async (draft, signal) => {
    const written = await create(draft, signal);
    const { unitName, desiredState } = draft.spec;
    if (draft.kind === 'Assignment' && isJob(unitName) && desiredState === 'loaded') movesWhileStopped++;
    return written;
  };
  onProcess('start', ({ unit, content }) => {
    if (!isJob(unit)) return false;
    const runs = world.history.filter((event) => event.type === 'start' && event.content === content).length;
    return runs > 1 + restarts.filter(isJob).length + movesWhileStopped && `one revision of ${unit} ran ${runs} times`;
  })(story);
};

const wasRevoked = ({ world }: Story, machine: string) => Boolean(world.lease(machine)?.spec.leaseTransitions);

/** For stories without edits. */
export const nothingStopsNeedlessly = onProcess('stop', ({ unit, machine }, story) => {
  const { poweredOn, host } = story.world.machine(machine);
  const fenceRanOut = isFenced(unit) && story.fenceRanOut.has(host);
  const moved = wasRevoked(story, machine) && !isGlobal(unit) && !waits(unit);
  return poweredOn && !isJob(unit) && !fenceRanOut && !moved && `${unit} was stopped on the healthy ${machine}`;
});

/** For stories without edits: only a machine that was lost can have a stale copy. */
export const noSecondCopy = onProcess('start', ({ unit }, story) => {
  const hosts = story.world.hostsOf(unit).filter((machine) => !wasRevoked(story, machine));
  return !isGlobal(unit) && hosts.length > 1 && `${unit} runs on the healthy ${hosts}`;
});

/** A store outage, or trouble of the controllers, is no reason to give a machine up. */
export const onlyFaultyMachinesAreLost: Invariant = (story) => {
  const { world } = story;
  const update = world.store.update.bind(world.store);
  world.store.update = async (current, edit, signal) => {
    const written = await update(current, edit, signal);
    const machine = current.kind === 'Lease' && current.metadata.name.replace('machine-', '');
    if (machine && world.machines.has(machine) && !isHeld(written) && !story.hadFault(machine, 3 * TTL_MS)) {
      world.violate(`the Lease of the healthy ${machine} was revoked`);
    }
    return written;
  };
};

/** A simulated restart takes no time, so without this, replicas that all restart together would never be down at once. */
const WARM_UP_MS = 1000;

/** Returns a function that counts the web replicas that are up. Listeners added later see each event counted. */
export function countWebUp(world: World, replicas: number) {
  const downAt = new Map<string, number>();
  const runs = (unit: string) => world.hostsOf(unit).length > 0;
  world.listeners.push(({ unit }) => runs(unit) || downAt.set(unit, world.clock.now()));
  const isUp = (unit: string) => runs(unit) && world.clock.now() - (downAt.get(unit) ?? -Infinity) >= WARM_UP_MS;
  return () => Array.from({ length: replicas }, (_, index) => `web@${index + 1}.service`).filter(isUp).length;
}

/** For stories without machine faults or abrupt edits. */
export const paceHolds: Invariant = (story) => {
  const up = countWebUp(story.world, 3);
  onProcess('stop', ({ unit }) => unit.startsWith('web@') && up() < 2 && `only ${up()} of 3 web replicas run`)(story);
};

/** For stories in which the store is wiped or restored, until it is accepted. */
export const holdStopsNothing = onProcess('stop', ({ unit, machine }, { accepted }) => {
  return (
    !accepted && !isFenced(unit) && !isJob(unit) && `${unit} was stopped on ${machine} before the store was accepted`
  );
});

/** For stories in which only the agents' versions change, between edits that are left to finish. */
export const versionChangeGoesUnnoticed: Invariant = (story) => {
  story.world.listeners.push(({ type, unit, machine }) => {
    if (!story.editing) story.world.violate(`a change of version made ${unit} ${type} on ${machine}`);
  });
};

/** It compares the host with what the key's holder wrote, so it trusts neither the payload nor the store. */
export const onlySignedStarts = onProcess('start', ({ unit, machine, content }, { world, author, strict }) => {
  if (!strict.has(machine)) return false;
  const { files } = world.machine(machine).host;
  const folder = `/var/lib/flotilla/files/${unit}`;
  const delivered = Object.fromEntries(
    files.under(folder).map((path) => [path.slice(folder.length + 1), files.peek(path)]),
  );
  const persistent = files.peek(`/etc/systemd/system/${unit}`) !== undefined;
  const signed = author.written.some(
    (spec) =>
      [unit, templateOf(unit)].includes(spec.unitName) &&
      sameJson([spec.content, spec.files ?? {}, spec.persistent ?? false], [content, delivered, persistent]),
  );
  return !signed && `${machine} starts ${unit} in a form that nobody signed`;
});

/** A version of the dependent waits for the version of its dependency that stood when it was written, or a later one. */
export const dependencyServesFirst: Invariant = (story) => {
  const { world, author } = story;
  const succeeded = new Set<string>();
  world.listeners.push(({ type, unit, content, exit }) => {
    if (type === 'stop' && unit === 'migrate.service' && exit?.status === 0) succeeded.add(content);
  });
  onProcess('start', ({ unit, content }) => {
    const at = author.written.findIndex((spec) => spec.unitName === unit && spec.content === content);
    if (unit !== 'app.service' || at < 0) return false;
    const stood = author.written.slice(0, at).findLastIndex((spec) => spec.unitName === 'migrate.service');
    const served = author.written.slice(stood).some((spec) => succeeded.has(spec.content));
    return !served && `${unit} starts before its dependency has served`;
  })(story);
};
