/** What a seed adds, to any genre, when its agents go through servers. */
import { specOf } from '../../src/crd/resource.ts';
import { Unauthenticated } from '../../src/store/http/protocol.ts';
import { isStoreError } from '../../src/store/store.ts';
import { degrade, type Event, pause } from './faults.ts';
import type { Invariant } from './invariants.ts';

/** One server at a time, which must cost no machine its Lease. */
const onServer =
  (what: string, begin): Event =>
  (story) => {
    const index = story.pick([0, 0, 1]);
    return story.fault('a server', `${index} ${what}`, () => begin(story.world.servers, index, story));
  };

/** Root on one machine uses its credential on what is another's. It waits for no answer, like any fault. */
const intrude: Event = (story) => {
  const { world } = story;
  const [machine, token] = story.pick([...world.servers.tokens]) ?? [];
  const foreign = ['Unit', 'Machine', 'Assignment', 'Lease']
    .flatMap((kind) => world.store.all(kind))
    .filter((each) => ![machine, `machine-${machine}`].includes(specOf(each).machine ?? each.metadata.name));
  const victim = story.pick(foreign);
  if (!token || !victim) return undefined;
  const { kind, metadata, spec, status } = victim;
  const op = story.pick(['update', 'updateStatus', 'delete', 'list']);
  const { name, uid, resourceVersion } = metadata;
  world.servers.ask(1, { op, kind, name, uid, resourceVersion, spec, status, selector: {} }, token).then(
    () => world.violate(`${machine} could ${op} the ${kind} ${name}`),
    (error) => isStoreError(error) || world.violate(`an intruder broke a server: ${error}`),
  );
  return `root on ${machine} tries to ${op} the ${kind} ${name}`;
};

export const SERVER_FAULTS: Event[] = [
  onServer('is killed', (servers, index) => {
    servers.processes[index].kill();
    return () => servers.start(index);
  }),
  onServer('is paused', ({ processes }, index) => pause(processes[index])),
  onServer('has a bad link to the store', ({ processes }, index, story) =>
    degrade(processes[index], story, ['cut', 'lossRate', 'strayRate']),
  ),
  intrude,
  intrude,
];

/** An agent is sent nothing of another's but the outline of an Assignment, and is refused nothing that it needs. */
export const agentsAreConfined: Invariant = ({ world }) => {
  const assigned = new Set<string>();
  world.servers.onSent.push((machine, value) => {
    const objects = Array.isArray(value) ? value.map(({ object }) => object) : (value?.items ?? [value]);
    for (const { kind, metadata, spec, status } of objects.filter((each) => each?.kind)) {
      if (spec.machine === machine) assigned.add(`${machine}/${spec.revision}`);
      const allowed = {
        Machine: metadata.name === machine,
        Lease: [`machine-${machine}`, 'leader'].includes(metadata.name),
        Assignment: spec.machine === machine || (!status && !spec.revision && !spec.sealed),
        Revision: assigned.has(`${machine}/${metadata.name}`),
      };
      if (!allowed[kind]) world.violate(`${machine} was sent the ${kind} ${metadata.name}`);
    }
  });
  world.servers.onDenied.push((machine, { op }, error) => {
    // A read may come just after the Assignment that called for it has gone.
    if (!(error instanceof Unauthenticated) && op !== 'get') world.violate(`${machine} was refused: ${error.message}`);
  });
};
