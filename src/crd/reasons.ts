/** Every reason that a status can give, with what it means and what to do. docs/status.md is made from these. */

type Reasons = Readonly<Record<string, readonly [meaning: string, remedy?: string]>>;

const JOURNAL =
  'Read the message and `flotilla logs`. Mend the cause, then apply a new revision or `flotilla restart`.';
const CONDITION = 'Meet the Condition and `flotilla restart`, or choose the machines with `placement`.';
const SIGNATURE = "Sign it again with `flotilla sign`, or mend the agent's `--allowed-signers`.";
const LAST_RUN = 'Read `flotilla logs`, mend the cause, and `flotilla run` it or wait for its trigger.';
const SLOW_STOP = 'Wait for `TimeoutStopSec=`, or end it on the host with `systemctl kill --signal=KILL`.';
const BUSY = 'End what uses it on the host; `fuser -vm` names the users of a mount. The agent keeps trying.';
const AGENT_LOG = "If it lasts, check the agent's log and its way to the store.";

/** Of the conditions Ready, Reconciling and Stalled. */
const ACCEPT = 'If the store is right, `flotilla accept-store`.';

export const UNIT_REASONS = {
  Running: ['Every instance is converged and serving.'],
  Succeeded: ['Every instance of the job has run well.'],
  Loaded: ['Every instance is on its machine: stopped, or there for its trigger.'],
  Inactive: ['It is only stored.'],
  NoInstances: ['The template has no instances.', 'Set `replicas` or `instances` if it should run.'],
  NoMatchingMachine: ['It is global, and no live machine passes its rules.', 'Check `placement` if it should run.'],
  Skipped: ['It is global, and its Condition is unmet on every machine.', 'Check the Condition if it should run.'],
  Unobserved: ['No controller has seen the latest change.', 'If it lasts, check that `flotilla server` runs.'],
  Starting: ['An instance is starting, or has not been probed yet.', "If it lasts, see the instance's reason."],
  NotServing: ['An instance runs, but fails a probe.', 'The message has the cause. Mend the service or the probe.'],
  RollingOut: ['Instances take a change in turn.', 'Follow it with `flotilla rollout status`.'],
  AwaitingPromotion: ['The canaries run the new revision.', '`flotilla rollout promote`, or `flotilla rollout undo`.'],
  WouldDisrupt: [
    "A restart or removal would take down more of another Unit's instances on one machine than its `maxUnavailable` allows.",
    "Raise that Unit's `maxUnavailable`, spread its instances, or drop its `BindsTo=` or `PartOf=`.",
  ],
  RenameRefused: [
    'An instance cannot take its new name safely, so it runs on under the old one.',
    'Do what the message says, or change the name back.',
  ],
  RestartPending: ['A manual update is on the hosts.', '`flotilla restart` when it suits you.'],
  Moving: ['An instance is on its way to another machine.', 'The message says what it waits for.'],
  Stopping: ['Instances that are no longer wanted are stopping.'],
  SlowStop: ['An instance has been stopping for over 30 s.', SLOW_STOP],
  CannotStop: ['An instance cannot be stopped.', BUSY],
  Retrying: ['An instance failed, and `reschedule` retries or moves it.', 'If it lasts, read `flotilla logs`.'],
  Refused: ['A machine turned an instance away, and another will be tried.', "See the instance's reason."],
  Unschedulable: ['No machine fits.', 'The message counts the causes. Add a machine, or loosen a rule or a claim.'],
  WaitingForDependency: ['A Unit in `dependsOn` is missing, not Ready or not serving.', 'Look at that Unit.'],
  WaitingForSecret: [
    'The leader cannot read a secret. What runs stays as it is.',
    'The message names the secret and the cause. Mend the source or the reference.',
  ],
  WaitingForConfigMap: [
    'The leader cannot read a ConfigMap in `filesFrom`. What runs stays as it is.',
    "Create it in Flotilla's namespace, or mend its name.",
  ],
  UnsupportedFeature: ["An instance's agent is too old for a field of the spec.", 'Upgrade that agent.'],
  MachineNotReady: ["An instance's machine is not Ready, but not lost either.", "See the Machine's reason."],
  MachineLost: [
    'An instance stays with its lost machine.',
    'Bring the machine back, or `flotilla release` a `wait` instance.',
  ],
  DataElsewhere: [
    'The host that a `wait` instance is bound to is lost, replaced or does not suit it.',
    'Bring that host back or make room there. `flotilla release` gives up the data.',
  ],
  Held: ['An agent distrusts the store, so a change or a placement waits.', ACCEPT],
  InvalidAssignment: [
    'One of its Assignments cannot be read. What that runs stays as it is.',
    '`flotilla delete assignment NAME`. The leader writes it anew.',
  ],
  Suspended: ['`spec.suspend` is set.', '`flotilla resume`.'],
  Failed: ['An instance failed.', JOURNAL],
  CrashLoop: ['An instance keeps failing and being restarted.', JOURNAL],
  ConditionNotMet: ['A Condition keeps an instance from starting.', CONDITION],
  LastRunFailed: ['The last run of a job or a triggered service failed.', LAST_RUN],
  RolloutFailed: [
    'An updated instance failed or missed its deadline, so the rest were left alone.',
    'Apply a mended revision, or `flotilla restart` to try again.',
  ],
  RolloutReverted: [
    'The same, and the instances went back to the last good revision. A drop-in that has none is removed.',
    'Mend the spec, which still holds the revision that failed.',
  ],
  BadSignature: ['An agent rejects the revision.', SIGNATURE],
  DependencyCycle: ['`dependsOn` goes in a circle.', 'Remove one of the entries that the message names.'],
  NameTaken: ['An older Unit has one of its systemd names.', 'Change `unitName`, or delete one of the two.'],
  Invalid: ['The spec cannot be used. What it runs stays as it is.', 'Mend the field that the message names.'],
} as const satisfies Reasons;
export type UnitReason = keyof typeof UNIT_REASONS;

export const AVAILABLE_REASONS = {
  Serving: ['One instance or more serves, and no more than `maxUnavailable` do not.'],
  TooFewServing: ['More than `maxUnavailable` instances do not serve.', 'See the reason of Ready.'],
  NoneServing: ['No instance serves. That is also so for a Unit that is stopped.', 'See the reason of Ready.'],
  Invalid: ['The spec cannot be used, so the instances are not judged.', 'See the message of Ready.'],
} as const satisfies Reasons;
export type AvailableReason = keyof typeof AVAILABLE_REASONS;

/** Of an Assignment. A service that simply runs has none. */
export const INSTANCE_REASONS = {
  Succeeded: ['The job has run well.'],
  Idle: ['It waits for its timer, socket or path. Of a drop-in: its unit does not run, and need not.'],
  Triggered: ['Its trigger has started it, and it has not ended or become active yet.'],
  RestartPending: ['A manual update is on the host.', '`flotilla restart` when it suits you.'],
  Starting: ['systemd is starting it. A job is so until it ends.', 'If it lasts, read `flotilla logs`.'],
  Probing: ['Its readiness probe has not run yet.'],
  CannotProbe: [
    'It is not known to serve, and the agent cannot run its readiness probe. A rollout waits.',
    'Mend what the message names on the host.',
  ],
  ProbeFailing: [
    'Its readiness probe fails. Nothing is stopped for that.',
    'The message has the cause. Mend the service or the probe.',
  ],
  Unresponsive: [
    'Its liveness probe fails, and it waits to be restarted.',
    'If it lasts, check whether the Unit is suspended or the store is away.',
  ],
  Restarting: ['It failed, and `Restart=` starts it again.', 'If it recurs, read `flotilla logs`.'],
  CrashLoop: ['It has failed three times or more in a row.', JOURNAL],
  Failed: ['It failed, and systemd does not start it again.', JOURNAL],
  Exited: [
    'A service that should stay up has ended with status 0.',
    'Make it a job with `Type=oneshot`, or add `Restart=always`.',
  ],
  LastRunFailed: ['The last run of a job or a triggered service failed.', LAST_RUN],
  Interrupted: [
    'A job was cut off, and its result is unknown.',
    'Check what it did, and `flotilla run` it if that is safe.',
  ],
  ConditionNotMet: ['A Condition keeps it from starting. For a job that counts as success.', CONDITION],
  CannotStart: [
    'systemd did not run it, mostly for a unit that it requires.',
    'Put that unit on the machine, with `machineOf`. The agent keeps trying.',
  ],
  BadUnitFile: ['systemd cannot load the file.', '`systemd-analyze verify` on the host says why.'],
  Stopped: [
    'Something else stopped it. The agent starts it again.',
    'To keep it stopped, `flotilla stop` or `flotilla suspend`.',
  ],
  Stopping: ['It is being stopped.'],
  SlowStop: ['It has been stopping for over 30 s.', SLOW_STOP],
  CannotStop: ["Its stop fails, a unit of the host's needs the mount, or a drop-in's removal was undone.", BUSY],
  Reloading: ['systemd is reloading or remounting it.'],
  ReloadFailed: [
    'Its reload or remount failed. It runs on as it was.',
    'Read `flotilla logs`, and apply mended files. The agent keeps trying.',
  ],
  OnTrial: ["A drop-in has changed, and its unit has yet to bear that out. The host's undo is armed."],
  WaitingForTrial: ["Another drop-in's change is on trial on this host."],
  Undone: ["The unit did not bear out a drop-in's change, so the host has undone it.", JOURNAL],
  NoTarget: [
    'The host has no unit of its own for the drop-in.',
    'Mend `unitName`, or choose the machines with `placement`.',
  ],
  CheckingFiles: ['The agent looks at the paths of its host files.'],
  BadHostFile: [
    "A host file exists already, is another Unit's, lies behind a link of a user's, or names an unknown owner.",
    'Set `replace: true`, or mend what the message names. The agent keeps looking.',
  ],
  WaitingForRun: ['A job is running. The change takes effect when it has ended.'],
  Loading: ['systemd has not loaded its file yet.'],
  Changing: ['Its Assignment has just changed.'],
  Admitting: ['The agent reads its revision and looks for another copy.', AGENT_LOG],
  WaitingForRevision: ['Its Revision has not been read from the store.', AGENT_LOG],
  Downloading: ['An artifact is being fetched. An earlier revision runs on meanwhile.'],
  DownloadFailing: [
    'The server, the network or the disk fails a download. An earlier revision runs on.',
    'If it lasts, mend the cause in the message. The agent keeps trying.',
  ],
  BadArtifact: [
    'A download is refused, has another SHA-256, or cannot be unpacked safely. An earlier revision runs on.',
    'Mend the file or the Unit, then `flotilla restart` or apply it.',
  ],
  WaitingForSecret: ['The leader has yet to seal its secrets for this machine.', "If it lasts, see the Unit's reason."],
  BadSecrets: ['What was sealed for it cannot be opened or used.', 'Find out who wrote the Assignment, and delete it.'],
  WaitingForEndpoints: ['The leader has yet to send its endpoints.', 'If it lasts, check that `flotilla server` runs.'],
  WaitingForPort: ['Its ports are being chosen, or none is free.', 'If it lasts, check `reserved.ports`.'],
  Generating: ['Podman is making a service of its Quadlet file.'],
  BadQuadlet: [
    "Podman's generator rejects the file, or it renames what others use. An earlier revision runs on.",
    'Mend what the message names.',
  ],
  LeavingEndpoints: ['It has left the endpoints, and stops after `shutdownDelaySeconds`.'],
  WaitingForLease: ["The store has not confirmed the machine's Lease.", AGENT_LOG],
  WaitingForStore: ['Nothing is stopped until the store confirms its identity.', AGENT_LOG],
  WaitingForFence: [
    'A copy elsewhere may still be within its fence.',
    'Wait: up to 125 s after a restore, and otherwise a TTL plus 5 s.',
  ],
  CannotFence: [
    'Its host cannot keep a fence, so it tries another. Or a setting lets its processes outlive a stop.',
    'Mend what the message names, or give the unit and its `MachineOf` group no fence.',
  ],
  WaitingForLoad: ['A unit that it needs is about to arrive on the machine.'],
  WaitingForUnit: [
    'A unit that it requires has failed, or is stopped, suspended or being removed.',
    'Look at that unit.',
  ],
  WaitingForStop: [
    'An earlier copy, or a unit that is being removed, is still stopping.',
    'If it lasts, look at that unit.',
  ],
  Suspended: ['Its Unit is suspended, so it is not loaded.', '`flotilla resume`.'],
  Held: ['The agent distrusts the store.', ACCEPT],
  Recovering: [
    'The store has lost data, and the instance may run or have its data elsewhere.',
    'Wait one TTL. A new `wait` instance needs `flotilla accept-store`, or 125 s on a machine that has no hold.',
  ],
  DataElsewhere: ['It is bound to an earlier host of this name.', '`flotilla release`, once it may start here.'],
  Conflict: [
    'A unit on the machine conflicts with it, or has one of its ports.',
    'A newcomer tries another machine. Otherwise stop one of the two.',
  ],
  Duplicate: ['It is assigned to another machine too.', 'Nothing: the leader retires one of the two.'],
  NameTaken: ['The host has its own unit, alias or mask of that name.', "Change `unitName`, or remove the host's."],
  UnsupportedFeature: ['The agent is too old for a field of the revision.', 'Upgrade the agent.'],
  BadSignature: ['No allowed key has signed what it is asked to run.', SIGNATURE],
  InvalidRevision: [
    'Its Revision does not hold what its name says.',
    'Nothing: the leader writes it anew. Find out who changed it.',
  ],
  InvalidAssignment: ['The Assignment names a unit that it may not.', 'Find out who wrote it, and delete it.'],
  UnreadableRecord: ['A newer agent wrote its record on the host, so it is left alone.', 'Upgrade the agent again.'],
  HostError: [
    'Its files cannot be written, or systemd fails a call.',
    'Mend what the message names, such as a full disk. The agent keeps trying.',
  ],
  SystemdUnavailable: ['The agent cannot reach systemd.', "Check the host's D-Bus."],
} as const satisfies Reasons;
export type InstanceReason = keyof typeof INSTANCE_REASONS;

/** A stored reason is any text, since a newer agent may have written it. */
export function hasReason(
  status: { readonly reason?: string | undefined } | undefined,
  ...reasons: InstanceReason[]
): boolean {
  return reasons.some((reason) => reason === status?.reason);
}

/** Of the conditions Ready, Drained and Held. */
export const MACHINE_REASONS = {
  Heartbeating: ['Its agent renews its Lease.'],
  NotJoined: ['It is declared, but no agent has joined under its name.', 'Start the agent with that `--name`.'],
  Lost: ['Its Lease ran out or was given up.', 'Bring the host or its agent back, or delete the Machine.'],
  AgentDown: [
    "Its agent's pod is down, but its node is Ready. Only fenced units move.",
    'Mend the pod. To move the units all the same, `flotilla drain`.',
  ],
  MovesPaused: [
    'Most machines went silent at once, so nothing moves for 5 minutes.',
    'Check the network and the store.',
  ],
  DuplicateID: ['An older Machine has the same machine ID.', 'Give the cloned host a new `/etc/machine-id`.'],
  Invalid: ['The spec cannot be used.', 'Mend the field that the message names.'],
  Draining: ['Instances have yet to leave.', 'The message says what the first one waits for.'],
  Drained: ['Only global and `wait` units remain.'],
  Stranded: ['Before a reboot: what remains has nowhere to go, and its Units can spare it.'],
  StoreDistrusted: ['Its agent holds: the store was wiped, restored or replaced.', ACCEPT],
  Adopting: ['The store is accepted, and the scheduler is adopting what the host runs.', 'Wait, up to two TTLs.'],
} as const satisfies Reasons;
export type MachineReason = keyof typeof MACHINE_REASONS;

export const SOURCE_REASONS = {
  Synced: ['`status.commit` is applied.'],
  Suspended: ['`spec.suspend` is set, so nothing is fetched or applied.', '`flotilla resume source/NAME`.'],
  FetchFailed: [
    'git failed or took over two minutes. It is tried again within 15 s.',
    'Check `repo`, `ref` and the credentials.',
  ],
  ApplyFailed: [
    'The store failed, perhaps after some writes. It is tried again within 15 s.',
    'If it lasts, check the store.',
  ],
  Refused: ['The commit or the spec has a mistake, so nothing was written.', 'Mend what `status.lastError` names.'],
} as const satisfies Reasons;
export type SourceReason = keyof typeof SOURCE_REASONS;
