/** What must hold of artifacts, secrets, endpoints and containers, judged by the hosts' files and processes. */
import { CACHE_FOLDER, PODMAN } from '../support/fake-supplies.ts';
import { type Invariant, onProcess } from './invariants.ts';
import type { Story } from './story.ts';
import { CORRUPT, LOCK, PROXY, programOf } from './supply-workload.ts';
import { endedByItself } from './truth.ts';
import { WEB } from './workload.ts';
import { FIRST_SECRET, type SimulatedMachine, TTL_MS, type World } from './world.ts';

const SOURCES = ['Vault', 'the download server'];
const isWeb = (unit: string) => unit.startsWith('web@');

export const secretOf = ({ host }: SimulatedMachine, unit: string) =>
  host.files.peek(`/run/flotilla/secrets/${unit}/key`);

function programAt({ host: { files } }: SimulatedMachine, unit: string) {
  const target = files.peekLink(`/var/lib/flotilla/artifacts/${unit}/app`);
  return files.peek(`${CACHE_FOLDER}/${target?.split('/').at(-1)}`);
}

/** Guarantee 13. */
export const secretsStayHidden: Invariant = ({ world }) => {
  const check = (where: string, value: unknown) =>
    JSON.stringify(value).includes(FIRST_SECRET) && world.violate(`a secret is in ${where} in the clear`);
  world.onLog = (fields) => check('a log', fields);
  for (const method of ['create', 'update', 'updateStatus']) {
    const write = world.store[method].bind(world.store);
    world.store[method] = (...args) => {
      check('the store', args.slice(0, -1));
      return write(...args);
    };
  }
};

export const startsSupplied = onProcess('start', ({ unit, machine: name, content }, { world }) => {
  const machine = world.machine(name);
  if ((isWeb(unit) || unit === LOCK) && !secretOf(machine, unit)?.startsWith(FIRST_SECRET))
    return `${unit} starts on ${name} without its secret`;
  // A crash in the middle of a change may restart the old definition beside the new link, but never without one.
  if (isWeb(unit) && !programAt(machine, unit))
    return `${unit} starts on ${name} without its artifact ${programOf(content)}`;
  return (
    unit === 'box.service' &&
    machine.host.files.peek(PODMAN) === undefined &&
    `${unit} starts on ${name} without Podman`
  );
});

/** For stories without crashes. */
export const keepsItsProgram = onProcess('stop', ({ unit, machine, content }, { world }) => {
  const found = isWeb(unit) && programAt(world.machine(machine), unit);
  return (
    isWeb(unit) && found !== programOf(content) && `${unit} ran ${programOf(content)} beside the files of ${found}`
  );
});

/** While a version runs that is never ready, what ran before it there must stay in the cache. */
export const revertNeedsNoNetwork: Invariant = ({ world }) => {
  for (const { name, host } of world.machines.values()) {
    const { files, systemd } = host;
    files.watch(CACHE_FOLDER, () => {
      const good = world.store.peek('Revision', world.unit(WEB)?.status?.scheduling?.lastGoodRevision)?.spec.content;
      for (const { unit, content } of systemd.processes.values()) {
        const before = world.history.filter((event) => event.unit === unit && event.type === 'start').at(-2);
        if (!content.includes(' 500') || before?.machine !== name || before.content !== good) continue;
        if (!files.under(CACHE_FOLDER).some((path) => files.peek(path) === programOf(good)))
          world.violate(`${name} has collected ${programOf(good)}, to which ${unit} goes back`);
      }
    });
  }
};

/** Nothing is installed, and so nothing is stopped, for a file that Podman rejects or an artifact that is wrong. */
export const badSuppliesAreNotInstalled: Invariant = ({ world }) => {
  for (const { name, host } of world.machines.values()) {
    host.files.watch('/run/systemd/system', (unit) => {
      const text = host.files.peek(`/run/systemd/system/${unit}`) ?? '';
      if (text.includes('Imgae') || text.includes(CORRUPT))
        world.violate(`${name} installs a revision of ${unit} that cannot start`);
    });
  }
};

/** What each machine's proxy has last read, at its start or a reload. Empty where none runs. */
export function followProxies(world: World) {
  const read = new Map<string, string>();
  for (const { name, host } of world.machines.values()) {
    host.systemd.observers.add((unit, event) => {
      if (unit.name === PROXY && event === 'done')
        read.set(name, host.files.peek(`/var/lib/flotilla/endpoints/${PROXY}/list`) ?? '');
    });
  }
  return (machine: string) =>
    world.hostsOf(PROXY).includes(machine) ? (read.get(machine) ?? '').split('\n').filter(Boolean) : [];
}

/** Where a replica answers well now. */
export function servingEndpoints(world: World) {
  return [...world.machines.values()].flatMap(({ name, host: { systemd } }) =>
    [...systemd.processes.keys()].filter(isWeb).flatMap((unit) => {
      const { port, status } = systemd.inMemory(unit).behaviour.listens ?? {};
      return status === 200 ? `${name}.test:${port}` : [];
    }),
  );
}

/** A fault may keep the news from a proxy, and a new leader needs a TTL. */
const isCalm = (story: Story, besides: readonly string[] = []) =>
  story.faultsEndBesides([...SOURCES, ...besides]) + 2 * TTL_MS < story.world.clock.now();

export const leavesBeforeItStops: Invariant = (story) => {
  const listed = followProxies(story.world);
  onProcess('stop', (event, { world }) => {
    const { unit, machine } = event;
    if (!isWeb(unit) || endedByItself(event) || !isCalm(story)) return false;
    const endpoint = `${machine}.test:${world.machine(machine).host.systemd.inMemory(unit)?.behaviour.listens?.port}`;
    const stale = [...world.machines.keys()].find((name) => listed(name).includes(endpoint));
    return stale && `${unit} stops while the proxy on ${stale} lists it`;
  })(story);
};

/** Whatever ends a replica, a power cut included, no proxy that is in touch lists it for longer than the TTL and 2 s. */
export const listsOnlyServing: Invariant = (story) => {
  const { world } = story;
  const listed = followProxies(world);
  const servedAt = new Map<string, number>();
  const look = () => {
    const now = world.clock.now();
    for (const endpoint of servingEndpoints(world)) servedAt.set(endpoint, now);
    const dark = [...world.machines.values()].flatMap(({ name, poweredOn }) => (poweredOn ? [] : name));
    for (const name of isCalm(story, dark) ? world.machines.keys() : []) {
      const since = (each) => (servedAt.has(each) ? Math.max(servedAt.get(each), world.storeRestartedAt) : -Infinity);
      const stale = listed(name).find((each) => now - since(each) > TTL_MS + 2000);
      if (stale) world.violate(`the proxy on ${name} lists ${stale}, which does not serve`);
    }
    if (world.violations.length === 0) world.clock.after(500, look);
  };
  look();
};

/** What is still behind, once everything else has come to rest. */
export function supplyDiscrepancy(story: Story) {
  const { world } = story;
  const listed = followProxies(world);
  const started = new Map<string, string>();
  world.listeners.push(({ type, unit, machine }) => {
    if (type === 'start') started.set(`${unit} on ${machine}`, secretOf(world.machine(machine), unit));
  });
  return () => {
    for (const { name, host } of world.machines.values()) {
      const old = host
        .running()
        .find((unit) => (started.get(`${unit} on ${name}`) ?? world.vault.peek()) !== world.vault.peek());
      if (old) return `${old} runs with an old secret on ${name}`;
      if (listed(name).sort().join() !== servingEndpoints(world).sort().join())
        return `the proxy on ${name} lists [${listed(name)}]`;
    }
    return undefined;
  };
}
