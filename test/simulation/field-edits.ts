/** A random edit for each field of a Unit's spec. A test holds this table to the schema. */

import { PROMOTE, RELOAD, RESTART, RESTART_INSTANCES } from '../../src/crd/annotations.ts';
import type { UnitSpec } from '../../src/crd/unit.ts';
import { compileUnit } from '../../src/unit/compile.ts';
import { UnitError } from '../../src/unit/error.ts';
import { objectNameFor } from '../../src/unit/object-names.ts';
import { artifactOf } from '../support/fake-supplies.ts';
import { fromVault } from '../support/fake-vault.ts';
import {
  AGENT,
  APP,
  BASE,
  BOUND,
  CLOCK,
  CONTENT,
  ECHO,
  NEEDY,
  SOCKET,
  STACK,
  STORE,
  TICK,
  TICK_MS,
  VAULT,
} from './edit-workload.ts';
import type { Event } from './faults.ts';
import { signatureFor } from './signatures.ts';
import type { Story } from './story.ts';

/** The field's next value. Typos, and values that no machine or process can live with, are among them. */
type Value = (story: Story, spec: UnitSpec, name: string) => unknown;

const oneOf =
  (...values: unknown[]): Value =>
  (story) =>
    story.pick(values);
const probe = (command: string) => ({ exec: { command: [command] }, periodSeconds: 2, failureThreshold: 2 });

export const FIELDS: Record<string, Value> = {
  unitName: (story, _, name) => story.pick([name, `new-${name}`, `other-${name}`]),
  desiredState: oneOf('launched', 'launched', 'loaded', 'inactive'),
  content: (story, _, name) => {
    const content = CONTENT[name](story.nextVersion());
    return story.chance(0.3)
      ? content.replace(/ExecStart=\/bin\/serve (.*)/, 'Environment=$1\nExecStart=/bin/false')
      : content;
  },
  replicas: oneOf(2, 3, 4, 5),
  instances: oneOf(['a', 'b', 'c'], ['b', 'c', 'd', 'e'], ['x', 'y', 'z']),
  'placement.machineID': oneOf('m1', 'm9', undefined),
  'placement.machineMetadata': oneOf({ zone: ['a'] }, { zone: ['b'] }, { znoe: ['a', 'b'] }, undefined),
  'placement.matchExpressions': oneOf(
    [{ key: 'zone', operator: 'NotIn', values: ['a'] }],
    [{ key: 'znoe', operator: 'Exists' }],
    undefined,
  ),
  'placement.machineOf': oneOf([AGENT], ['vault@%i.service'], ['missing.service'], undefined),
  'placement.conflicts': oneOf(['%p@*'], ['vault@*'], ['*'], undefined),
  'placement.replaces': oneOf(['app@*'], ['needy@*'], undefined),
  'placement.global': oneOf(true, undefined),
  'placement.spreadBy': oneOf(['zone'], undefined),
  'placement.tolerations': oneOf([{ operator: 'Exists' }], undefined),
  resources: oneOf({ memory: '1Gi' }, { memory: '5Gi' }, { memory: '1Ti' }, { disk: '60Gi' }, undefined),
  onMachineLoss: oneOf('move', 'fence', 'wait'),
  'update.strategy': oneOf('manual', 'rolling'),
  'update.maxUnavailable': oneOf(1, 2, '50%'),
  'update.minReadySeconds': oneOf(1, 5),
  'update.progressDeadlineSeconds': oneOf(20, 600),
  'update.onFailure': oneOf('halt', 'revert'),
  'update.reload': oneOf(true, false),
  'update.canary': oneOf(0, 1, 2),
  'update.maxFailed': oneOf(0, 1),
  'update.paceCreate': oneOf(true, false),
  'update.paceDelete': oneOf(true, false),
  'update.shutdownDelaySeconds': oneOf(0, 3),
  reschedule: oneOf({ afterFailures: 1, backoffSeconds: 1 }, undefined),
  dependsOn: oneOf([AGENT], ['missing.service'], undefined),
  persistent: oneOf(true, false),
  files: (story) => ({ 'app.conf': String(story.nextVersion()) }),
  filesFrom: oneOf([{ configMap: 'missing' }], undefined, undefined),
  hostFiles: (story) => story.pick([{ '/etc/app.conf': { content: String(story.nextVersion()) } }, undefined]),
  dropIn: oneOf('50-mistaken.conf', undefined),
  removesTaint: oneOf('example.com/taint', undefined),
  ports: oneOf([{ name: 'http', port: 8080 }], [{ name: 'http', port: 8081 }], [{ name: 'http' }], undefined),
  artifacts: oneOf(
    { app: artifactOf('one') },
    { app: artifactOf('two') },
    { app: { ...artifactOf('three'), sha256: '0'.repeat(64) } },
    undefined,
  ),
  secrets: oneOf(fromVault(), fromVault('secret/missing'), undefined),
  endpoints: oneOf({ list: { unit: APP, port: 'http' } }, undefined),
  readinessProbe: oneOf(probe('/bin/true'), probe('/bin/false'), undefined),
  livenessProbe: oneOf(probe('/bin/true'), undefined),
  suspend: oneOf(true, false, false),
  signature: oneOf('mistyped', undefined),
};

const SERVICES = [APP, APP, APP, VAULT, STORE, AGENT, AGENT, BASE, BOUND, NEEDY];

function withField(spec: UnitSpec, field: string, value: unknown): UnitSpec {
  const [outer, inner] = field.split('.');
  const displaced = { replicas: { instances: undefined }, instances: { replicas: undefined } }[field];
  return JSON.parse(
    JSON.stringify({ ...spec, ...displaced, [outer]: inner ? { ...spec[outer], [inner]: value } : value }),
  );
}

const edit =
  (names: readonly string[], fields: readonly string[]): Event =>
  async (story) => {
    const [name, field] = [story.pick(names), story.pick(fields)];
    const { metadata, spec: before } = story.world.unit(name);
    const value = FIELDS[field](story, before, name);
    const spec = withField(before, field, value);
    try {
      compileUnit({ metadata, spec });
    } catch (error) {
      // `apply` refuses it.
      if (error instanceof UnitError) return edit(names, fields)(story);
      throw error;
    }
    if (story.author.signs && field !== 'signature') spec.signature = signatureFor({ metadata, spec });
    await story.world.edit('Unit', metadata.name, () => ({ spec }));
    return `${name} gets ${field}: ${JSON.stringify(value)}`;
  };

const request: Event = async (story) => {
  const name = story.pick([...SERVICES, SOCKET, ECHO]);
  const token = String(story.nextVersion());
  const revision = story.world.unit(name).status?.scheduling?.revision;
  const [key, value] = story.pick([
    [RESTART, token],
    [RELOAD, token],
    [RESTART_INSTANCES, `2=${token}`],
    [PROMOTE, revision],
  ]);
  await story.world.annotate('Unit', objectNameFor(name), key, value);
  return `${name} gets ${key}: ${value}`;
};

/** By chance alone, a tick would hardly ever fall into a move or an edit. */
const justBeforeTick: Event = async (story) => {
  const { world } = story;
  await world.clock.advance(
    (2 * TICK_MS - (world.clock.date().getTime() % TICK_MS) - story.pick([5, 60, 150, 300, 1000])) % TICK_MS,
  );
  const [machine] = world.hostsOf(CLOCK);
  if (!machine || story.chance(0.3)) return edit([CLOCK, TICK], ['content'])(story);
  for (const name of world.machines.keys())
    await world.editMachine(name, { drain: name === machine, unschedulable: false });
  return `${machine} is drained just before a tick`;
};

const anyField = edit(SERVICES, Object.keys(FIELDS));

export const FIELD_EDITS: Event[] = [
  ...Array(10).fill(anyField),
  edit(SERVICES, ['content', 'content', 'files', 'unitName']),
  edit(SERVICES, ['content', 'content', 'files', 'unitName']),
  edit([BASE, STACK, SOCKET, ECHO], ['content']),
  edit([BASE, STACK, SOCKET, ECHO], ['content']),
  justBeforeTick,
  justBeforeTick,
  request,
];
