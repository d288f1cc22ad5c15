import { conditions } from './conditions.ts';
import { EXTENSIONS } from './extensions.ts';
import { LIMITS } from './limits.ts';
import { fileName } from './names.ts';
import { quantities } from './quantity.ts';
import { type Kind, objectName, type Resource, stringMap } from './resource.ts';
import { runFields, runRecord } from './runs.ts';
import { taintKey, toleration } from './taint.ts';
import { z } from './zod.ts';

export const UNIT_DEFAULTS = {
  desiredState: 'launched',
  onMachineLoss: 'move',
  strategy: 'rolling',
  maxUnavailable: 1,
  minReadySeconds: 2,
  progressDeadlineSeconds: 600,
  onFailure: 'halt',
  backoffSeconds: 30,
} as const;

export const desiredState = z.enum(['launched', 'loaded', 'inactive']);
export type DesiredState = z.infer<typeof desiredState>;

export const lossPolicy = z.enum(['move', 'fence', 'wait']);
export type LossPolicy = z.infer<typeof lossPolicy>;

const word = z.string().min(1).max(LIMITS.nameLength);
const words = z.array(word).max(LIMITS.rules);

export const instanceList = z
  .array(word.regex(/^[A-Za-z0-9:_.\\@-]+$/, 'may hold only letters, digits and :_.\\@-'))
  .max(LIMITS.instances);

export const files = z.record(fileName, z.string().max(LIMITS.unitBytes));

const matchExpression = z.strictObject({
  key: word.describe('A key of machine metadata.'),
  operator: z
    .enum(['In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt'])
    .describe('NotIn also passes when the key is absent.'),
  values: words.optional().describe('One or more for In and NotIn, one number for Gt and Lt, none otherwise.'),
});
export type MatchExpression = z.infer<typeof matchExpression>;

// Strict even in the store: a rule from a newer version must be refused, never dropped.
export const placement = z.strictObject({
  machineID: z
    .string()
    .max(LIMITS.nameLength)
    .optional()
    .describe("A machine's name, its ID, or the first 8 characters of its ID."),
  machineMetadata: z
    .record(word, words.min(1))
    .optional()
    .describe('Metadata that the machine must have: every key, with any one of its values.'),
  matchExpressions: z
    .array(matchExpression)
    .max(LIMITS.rules)
    .optional()
    .describe('Tests of machine metadata; all must pass.'),
  machineOf: words.optional().describe('Units to share a machine with. They are placed and moved as one group.'),
  conflicts: words.optional().describe('Globs of units never to share a machine with. They bind both ways.'),
  replaces: words.optional().describe('Globs of units that must leave the machine where this one lands.'),
  global: z.boolean().optional().describe('Run on every machine that passes the other rules.'),
  spreadBy: words
    .optional()
    .describe('Metadata keys to spread the instances over. A preference, never a reason to stay pending.'),
  tolerations: z
    .array(toleration)
    .max(LIMITS.rules)
    .optional()
    .describe("Taints of Kubernetes nodes that do not keep it away, in Kubernetes' form. For `--honor-taints`."),
});
export type Placement = z.infer<typeof placement>;

const seconds = z.int().min(0).max(86_400);

const update = z.object({
  strategy: z
    .enum(['rolling', 'manual'])
    .optional()
    .describe(
      '`rolling` (default) restarts instances in turn. `manual` stages the new files and waits for a restart request.',
    ),
  maxUnavailable: z
    .union([
      z.int().min(1),
      z
        .string()
        .max(4)
        .regex(/^([1-9][0-9]?|100)%$/, 'must be a count or a percentage such as 25%'),
    ])
    .optional()
    .describe(
      'How many instances an update, drain or rule change may disturb at once: a count (default 1) or a percentage, rounded down but at least 1.',
    ),
  minReadySeconds: seconds
    .optional()
    .describe('How long an updated instance must serve before the next one follows. Default 2; 10 for a drop-in.'),
  progressDeadlineSeconds: seconds
    .min(1)
    .optional()
    .describe(
      'An updated instance that has not begun to serve for good after this long fails the rollout. Default 600; 120 for a drop-in.',
    ),
  onFailure: z
    .enum(['halt', 'revert'])
    .optional()
    .describe(
      '`halt` (default) stops at the first failure. `revert` also returns the instances to the last revision that was Ready, and is the default for a drop-in.',
    ),
  reload: z
    .boolean()
    .optional()
    .describe('Reload a service, and do not restart it, when only `files` or `hostFiles` changed.'),
  canary: z
    .int()
    .min(0)
    .max(LIMITS.instances)
    .optional()
    .describe('Update so many instances, then wait for `flotilla rollout promote`. Default 0: no wait.'),
  maxFailed: z
    .int()
    .min(0)
    .max(LIMITS.instances)
    .optional()
    .describe('How many failed instances a rollout passes over. Default 0.'),
  paceCreate: z
    .boolean()
    .optional()
    .describe('First starts keep to `maxUnavailable` too, and halt at a failure. True for a drop-in.'),
  paceDelete: z
    .boolean()
    .optional()
    .describe('So do the stops of scaling down, stopping, unloading and deleting. True for a drop-in.'),
  shutdownDelaySeconds: z
    .int()
    .min(0)
    .max(3600)
    .optional()
    .describe('For a unit with `ports`: the time from leaving the endpoints to the stop. Default 5.'),
});

const reschedule = z.object({
  afterFailures: z
    .int()
    .min(1)
    .max(100)
    .describe('Failures on one machine after which the instance moves. Until then the agent retries it.'),
  backoffSeconds: seconds
    .min(1)
    .optional()
    .describe('How long that machine is avoided; it doubles with each further move, up to 64 times. Default 30.'),
});

const unitSpec = z.object({
  unitName: word
    .optional()
    .describe(
      'The systemd name. Default: `metadata.name`, plus `.service` if it has no unit suffix. A name that ends in `.container`, `.volume`, `.network` or `.pod` makes `content` a Quadlet file.',
    ),
  desiredState: desiredState
    .optional()
    .describe(
      '`launched` (default) runs it, `loaded` puts it on a machine without starting it, `inactive` only stores it.',
    ),
  content: z.string().min(1).max(LIMITS.unitBytes).describe('The unit file. It reaches the host unchanged.'),
  replicas: z.int().min(0).max(LIMITS.instances).optional().describe('For a template: run the instances 1 to N.'),
  instances: instanceList.optional().describe('For a template: run these named instances.'),
  placement: placement.optional().describe('Where it may run. Adds to any [X-Fleet] section in `content`.'),
  resources: quantities
    .optional()
    .describe("What each instance claims of its machine's capacity. It guides placement and limits nothing."),
  onMachineLoss: lossPolicy
    .optional()
    .describe(
      '`move` (default) starts it elsewhere and may overlap. `fence` never runs it twice. `wait` keeps it on its machine until released.',
    ),
  update: update.optional().describe('How changes roll out.'),
  reschedule: reschedule.optional().describe('Opts in to moving an instance that keeps failing.'),
  dependsOn: words
    .optional()
    .describe(
      'Units, anywhere in the cluster, that must be launched and Ready before a new revision of this one starts. One that has run needs only a serving instance of each.',
    ),
  persistent: z
    .boolean()
    .optional()
    .describe(
      'Keep it on disk and enabled, so that it starts at boot without the store. For global, pinned and `wait` units.',
    ),
  files: files.optional().describe('Files delivered to `%S/flotilla/files/%n/`, readable by root only.'),
  filesFrom: z
    .array(z.object({ configMap: objectName.describe("A ConfigMap in Flotilla's namespace.") }))
    .max(LIMITS.files)
    .optional()
    .describe('On Kubernetes: ConfigMaps whose keys are added to `files`. A change of one is a rollout.'),
  ...EXTENSIONS,
  removesTaint: taintKey
    .optional()
    .describe('For a global unit on Kubernetes: the key of a taint that is taken off a node once it serves there.'),
  suspend: z.boolean().optional().describe('Hands off: no drift repair, move, rollout or sync.'),
  signature: z.string().max(16_384).optional().describe('An OpenSSH signature, as `flotilla sign` writes it.'),
});
export type UnitSpec = z.infer<typeof unitSpec>;

const transit = z.object({
  unit: z.string().describe('The instance that is to have it.'),
  from: z.string().describe('The UID of the Assignment that left it.'),
  revision: z.string().describe('The revision of that Assignment.'),
  machine: z.string().optional().describe('For an instance that is being renamed: the machine that it returns to.'),
  stop: z.string().optional().describe('As in the Assignment.'),
  ticksSince: z.string().optional().describe('As in the Assignment.'),
  lastTrigger: z.string().optional().describe('As in the Assignment.'),
});
export type Transit = z.infer<typeof transit>;

const scheduling = z.object({
  revision: z.string().optional().describe('The revision that the spec describes.'),
  restart: z.string().optional().describe('The restart request that this status accounts for.'),
  requests: stringMap.optional().describe('The other requests that it accounts for, by annotation.'),
  borrowed: z
    .record(z.string(), z.array(z.string()))
    .optional()
    .describe("Which of that revision's files came from which ConfigMap."),
  history: z
    .array(
      z.object({
        number: z.int().describe('Grows with each change of the revision.'),
        revision: z.string().describe("The Revision's name."),
        time: z.string().describe('When the spec came to describe it.'),
      }),
    )
    .optional()
    .describe('The last 10 revisions, oldest first. One that comes back moves to the end.'),
  lastGoodRevision: z.string().optional().describe('The last revision that was Ready.'),
  probation: z
    .object({
      revision: z.string().describe('The revision that has just become the last good one.'),
      previous: z.string().optional().describe('The one before it.'),
      earlier: z.string().optional().describe('The one to fall back on after that, if `previous` is unproven too.'),
      secretsVersion: z.string().optional().describe('A crash loop under other secrets is not held against it.'),
      until: z.string().describe('When it has proved itself.'),
    })
    .optional()
    .describe('Until it ends, a crash loop still fails the rollout and brings back the previous last good revision.'),
  failedRollout: z
    .object({
      revision: z.string().describe('The revision that failed.'),
      restart: z.string().optional().describe('The restart request in force at the time.'),
      reload: z.string().optional().describe('The reload request in force at the time.'),
      secretsVersion: z
        .string()
        .optional()
        .describe('If no new revision can be to blame: the version of its secrets at the time.'),
      failed: z.int().optional().describe('How many instances had failed.'),
      message: z.string().describe('What failed.'),
    })
    .optional()
    .describe(
      'Halts the rollout until the revision or that version changes, a restart or reload is requested, or `maxFailed` covers it.',
    ),
  matchedRules: z
    .string()
    .optional()
    .describe('For a global unit: a digest of the last placement rules that its copies all passed.'),
  kept: z
    .object({
      size: z.int().min(0).max(LIMITS.instances).describe('The fewest instances that the spec has asked for.'),
      instances: z.array(z.string()).optional().describe('Those that it has always listed. By default, 1 to `size`.'),
    })
    .optional()
    .describe('For a template, since it last had no instance to remove. It tells a scale-down from a replacement.'),
  inTransit: z
    .array(transit)
    .optional()
    .describe('What instances that stop first take along to their next Assignment.'),
  pending: z
    .array(z.object({ unit: z.string().describe('The instance.'), reason: z.string().describe('What it waits for.') }))
    .optional()
    .describe('The first few instances that wait to be placed, moved or started.'),
  avoid: z
    .array(
      z.object({
        machine: z.string().describe("The machine's name."),
        reason: z.string().describe('What happened there.'),
        until: z.string().describe('When it may be tried again.'),
      }),
    )
    .optional()
    .describe('Machines that refused an instance, or where one kept failing.'),
  setbacks: z.int().optional().describe('How often a machine had to be avoided since the Unit was last Ready.'),
});
export type Scheduling = z.infer<typeof scheduling>;

const count = (description: string): z.ZodOptional<z.ZodInt> => z.int().optional().describe(description);

const unitStatus = z.object({
  observedGeneration: z
    .int()
    .optional()
    .describe('The generation that this status describes; -1 before the first visit.'),
  conditions,
  unitName: z.string().optional().describe('The systemd name.'),
  desired: count('Instances that should exist.'),
  replicas: count('Instances that have a machine.'),
  updated: count('Instances that run the current revision and restart request.'),
  ready: count('Instances that are converged and serving, or stopped as desired.'),
  serving: count('Instances that do their job now, on whichever revision.'),
  skipped: count("A global unit's copies whose Condition is unmet. They count as nothing else."),
  restarts: count("The sum of the instances' restarts."),
  failed: count('Instances that failed.'),
  lost: count('Instances on machines that are not live.'),
  lastRun: runRecord
    .extend({ instance: z.string().describe('The instance that ran.') })
    .optional()
    .describe("The latest of the instances' last runs, or of those that failed."),
  ...runFields,
  warnings: z.array(z.string()).optional().describe('Likely mistakes that do not stop the Unit.'),
  scheduling: scheduling.optional().describe("The scheduler's notes."),
});
export type UnitStatus = z.infer<typeof unitStatus>;

export type Unit = Resource<UnitSpec, UnitStatus>;
export const UnitKind: Kind<UnitSpec, UnitStatus> = {
  name: 'Unit',
  description: 'A systemd unit, and where and how it runs in the cluster.',
  spec: unitSpec,
  status: unitStatus,
};
