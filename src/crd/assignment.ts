import { hostTie } from './binding.ts';
import { trialTerms } from './drop-in.ts';
import { portNumbers } from './port.ts';
import { amounts } from './quantity.ts';
import { type Kind, objectName, type Resource } from './resource.ts';
import { runFields, runRecord } from './runs.ts';
import { desiredState, lossPolicy } from './unit.ts';
import { z } from './zod.ts';

const names = z.array(z.string()).readonly().optional();

const assignmentSpec = z.object({
  machine: objectName.describe('Where the instance runs. Immutable.'),
  unit: z.string().describe("The Unit's `metadata.name`."),
  unitName: z.string().describe("The instance's systemd name."),
  revision: z.string().describe('The Revision to run.'),
  desiredState: desiredState.describe(
    '`inactive` retires the Assignment for good: the agent unloads the unit and confirms.',
  ),
  restart: z.string().optional().describe('Each new value restarts the unit once.'),
  reload: z.string().optional().describe('Each new value reloads the unit once, if it runs.'),
  reloadsFiles: z.boolean().optional().describe('A revision that changes only `files` is reloaded, not restarted.'),
  stop: z
    .string()
    .optional()
    .describe('A user has stopped it, so no other unit pulls it in. Each new value ends its process once.'),
  moving: z.boolean().optional().describe('It is retired in order to run elsewhere, so a job that runs may end first.'),
  ticksSince: z
    .string()
    .optional()
    .describe('For a timer that has moved: its ticks up to this time are done, and a later one that it missed is due.'),
  lastTrigger: z.string().optional().describe('For a timer that has moved: when it last fired.'),
  run: z.string().optional().describe('Each new value runs a loaded job once.'),
  staged: z
    .boolean()
    .optional()
    .describe('Write a new revision, but leave the running process until `restart` changes.'),
  resumes: z.boolean().optional().describe('It was running, and is only `loaded` until its dependencies serve.'),
  suspended: z.boolean().optional().describe('Report on the unit, but do not touch it.'),
  global: z.boolean().optional().describe('One of the copies of a global unit.'),
  machineOf: names.describe('Units that it shares the machine with.'),
  conflicts: names.describe('Globs of units that may not share the machine.'),
  replaces: names.describe('Globs of units that must leave the machine.'),
  resources: amounts.optional().describe("Its claim on the machine's capacity."),
  ports: z.array(z.int()).readonly().optional().describe('The ports that it claims on the machine.'),
  paths: names.describe('The host files that it claims on the machine.'),
  trial: trialTerms.optional().describe('For a drop-in: how its host judges a change, before it keeps or undoes it.'),
  shutdownDelaySeconds: z.int().min(0).max(3600).optional().describe('As in the Unit.'),
  keepArtifacts: names.describe('Artifacts of earlier revisions that stay in the cache, for a revert.'),
  secretsVersion: z.string().optional().describe("The version of the revision's secrets. New values restart the unit."),
  sealedTo: z.string().optional().describe("The machine's key for which `sealed` was made."),
  sealed: z.string().optional().describe("The secrets' values, which only that key opens."),
  onMachineLoss: lossPolicy.describe('The strictest policy in its group.'),
  fenceGraceSeconds: z
    .int()
    .min(1)
    .optional()
    .describe('Present when fenced: how long after the lease runs out its processes are killed.'),
  persistent: z.boolean().optional().describe('Keep it on disk and enabled.'),
  maxFailures: z.int().optional().describe('The agent retries a failed unit until it has failed this often.'),
  renamedTo: z.string().optional().describe('It is retired to make way for the instance of this name.'),
  stopSeen: z.string().optional().describe('The value of `flotilla.dev/stop` that it has accounted for.'),
  removalPace: z
    .object({
      maxUnavailable: z.string().describe('A count or a percentage, as in the Unit.'),
      deadlineSeconds: z.int().describe('How long one stop may hold up the next.'),
    })
    .optional()
    .describe("The Unit's `paceDelete`, which must outlast the Unit."),
  succeeds: z.string().optional().describe('The UID of the Assignment that this one may overlap with during a move.'),
  binding: hostTie.optional().describe('Under `onMachineLoss: wait`, the host that it is bound to.'),
  adopted: z
    .object({
      hold: z.string().describe("The token of its machine's hold. While that lasts, it stays as the host had it."),
      restarted: names.describe('Values of `restart` that count as carried out.'),
      awaits: z.enum(['stop', 'change']).optional().describe('What its Unit asks for, once the store is accepted.'),
    })
    .optional()
    .describe('It was taken from the report of an agent that distrusted the store.'),
});
export type AssignmentSpec = z.infer<typeof assignmentSpec>;

const jobRecord = z.object({
  digest: z.string().describe('Identifies what was run.'),
  restart: z.string().optional().describe('The restart request that it answered.'),
  state: z
    .enum(['Started', 'Succeeded', 'Failed'])
    .describe('`Started` is stored before the job starts, so it never runs twice.'),
});
export type JobRecord = z.infer<typeof jobRecord>;

const text = (description: string): z.ZodOptional<z.ZodString> => z.string().optional().describe(description);

const assignmentStatus = z.object({
  observedGeneration: z.int().describe('The generation that this status describes.'),
  bootID: z.string().describe('The boot in which it was observed.'),
  outcome: z
    .enum(['Pending', 'Ready', 'Failed', 'Refused', 'Unloaded'])
    .describe(
      '`Ready`: in the desired state. `Refused`: it cannot run on this machine. `Unloaded`: stopped and removed.',
    ),
  reason: text('The cause, as one CamelCase word.'),
  message: text('The cause, for people.'),
  revision: text('The revision that runs. It lags the spec while a new one is staged or rejected.'),
  restart: text('The last restart request that was carried out.'),
  reload: text('The last reload request that was carried out.'),
  secretsVersion: text('The version of the secrets that it was started with.'),
  stop: text('The last stop request that was carried out.'),
  ticksSince: text("For a timer, where a successor's ticks begin: the `ticksSince` of the next Assignment."),
  lastTrigger: text('When the timer last fired, here or on an earlier machine.'),
  loadState: text("systemd's load state."),
  activeState: text("systemd's active state."),
  subState: text("systemd's sub-state."),
  result: text("systemd's result, after a failure or a job."),
  exitStatus: z.int().optional().describe('The exit status or signal of the command that failed, or of a job.'),
  failures: z.int().optional().describe('Failures in a row of this revision on this machine.'),
  serving: z
    .boolean()
    .optional()
    .describe('For a unit that is active: whether it passes its probes and is in no crash loop.'),
  ports: portNumbers.optional().describe('The number of each port of the revision that runs.'),
  leaving: z.boolean().optional().describe('It is about to stop, so it is in no list of endpoints.'),
  restarts: z.int().optional().describe('Restarts of this revision in this boot that no user asked for.'),
  lastCrash: text('The cause of the last failure that a restart followed.'),
  warnings: z
    .array(z.string())
    .readonly()
    .optional()
    .describe("Lines that this host's systemd ignores, and probes that cannot run."),
  bound: z.boolean().optional().describe('The host has noted `spec.binding` on its disk.'),
  job: jobRecord.optional().describe("A job's record."),
  lastRun: runRecord.optional().describe('The last run of a job or a triggered service that has ended.'),
  ...runFields,
});
export type AssignmentStatus = z.infer<typeof assignmentStatus>;

export type Assignment = Resource<AssignmentSpec, AssignmentStatus>;
export const AssignmentKind: Kind<AssignmentSpec, AssignmentStatus> = {
  name: 'Assignment',
  description: "One instance of a Unit on one machine. The scheduler writes its spec, the machine's agent its status.",
  spec: assignmentSpec,
  status: assignmentStatus,
};

export function isRetired({ spec }: Assignment): boolean {
  return spec.desiredState === 'inactive';
}

/** The status, if the agent wrote it about the present spec. */
export function currentStatus({ metadata, status }: Assignment): AssignmentStatus | undefined {
  return status?.observedGeneration === metadata.generation ? status : undefined;
}
