/**
 * How the unit's last run began or ended, as far as this connection witnessed it. systemd itself forgets a unit
 * that ended well, so this is all that tells a stop by hand from an exit.
 *
 * - `done`: it started, or it ran to its end by itself.
 * - `stopped`: a stop job ended it, or its start was cancelled.
 * - `skipped`: a Condition kept it from starting.
 * - `dependency`, `failed`: its start job ended so.
 */
export type UnitEvent = 'done' | 'stopped' | 'skipped' | 'dependency' | 'failed';

export interface Exit {
  /** The exit status, or the signal that killed it. */
  readonly status: number;
  readonly killed: boolean;
}

/** How one run ended, or one start that came to no run. Times are milliseconds on the wall clock. */
export interface RunEnd {
  /** The invocation, or else a name for the start. */
  readonly id: string;
  /** systemd's result, `skipped` for an unmet Condition, or how the start job failed. */
  readonly result: string;
  /** Of `command`, or else of the main process. */
  readonly exit: Exit | undefined;
  /** The setting whose command failed, such as `ExecStartPre=/bin/false`, if that is known. */
  readonly command: string | undefined;
  /** Whether `Restart=` follows it with another run. */
  readonly restarted: boolean;
  readonly startedAt: number | undefined;
  readonly endedAt: number | undefined;
}

export interface UnitState {
  /** Differs from the name that was asked for if that is an alias. */
  readonly id: string;
  readonly loadState: string;
  readonly activeState: string;
  readonly subState: string;
  /** The type of the job that is queued or running, such as `start`; empty if there is none. */
  readonly job: string;
  readonly fragmentPath: string;
  /** New with each start. Empty if the unit never ran, or if nobody remembers. */
  readonly invocationID: string;
  /** `success` is also the result of a unit that never ran. */
  readonly result: string;
  /** How a service's main process last ended. */
  readonly exit: Exit | undefined;
  /** Automatic restarts since the last `resetFailed`. */
  readonly restarts: number;
  readonly lastEvent: UnitEvent | undefined;
  /** The last few that this connection knows of, since it last asked for a job, oldest first. systemd keeps none. */
  readonly ends: readonly RunEnd[];
  /** When a unit that is `activating` began to be, in milliseconds on the wall clock. */
  readonly startedAt: number | undefined;
  /** When a timer next fires, on the same clock. */
  readonly nextElapse: number | undefined;
  /** When an active timer was started, and when it last fired since it was. */
  readonly armedAt?: number | undefined;
  readonly lastTrigger?: number | undefined;
}

/** What systemd has accounted for. It knows neither for a unit that is down, and memory only with that controller. */
export interface Usage {
  readonly cpuSeconds: number | undefined;
  readonly memoryBytes: number | undefined;
}

export type JobType = 'start' | 'stop' | 'restart' | 'reload';

/** systemd's names for a unit's dependencies, implicit ones included. */
export type Relation =
  | 'Requires'
  | 'Requisite'
  | 'BindsTo'
  | 'Wants'
  | 'RequiredBy'
  | 'RequisiteOf'
  | 'BoundBy'
  | 'ConsistsOf'
  | 'PropagatesStopTo'
  | 'Conflicts'
  | 'ConflictedBy';

export interface Relative {
  readonly name: string;
  readonly relation: Relation;
  /** Whether it is active, or on its way up or down. */
  readonly up: boolean;
}

/** What a unit's files say, for a unit whose files the agent has not written. */
export interface Traits {
  /** The paths of the drop-ins that systemd has read. */
  readonly dropIns: readonly string[];
  readonly oneshot: boolean;
  /** A timer, socket, path or the bus starts it, so it may well be idle. */
  readonly onDemand: boolean;
}

/** How long `holdStarts` lasts. Should its caller die, the units come back by themselves. */
export const HOLD_MS = 30_000;

/** One service manager. Every call ends: with a result, a `Refusal`, or an Error after which its effect is unknown. */
export interface Systemd {
  /**
   * The state of each name. Loads the files of units that are not in memory. Here and in `enqueue`, a bare template
   * stands for the instances that run from its file.
   */
  states(names: readonly string[], signal: AbortSignal): Promise<Map<string, UnitState>>;

  /** Whether systemd holds the text of any of these units in memory, so that only a daemon-reload shows it a change. */
  remembersAny(names: readonly string[], signal: AbortSignal): Promise<boolean>;

  /**
   * Returns once the job is queued. Jobs are queued in the order of the calls. One that goes `alone` keeps to the
   * ordering of units, but starts and stops no other.
   */
  enqueue(type: JobType, name: string, signal: AbortSignal, scope?: 'alone'): Promise<void>;

  relatives(name: string, relations: readonly Relation[], signal: AbortSignal): Promise<Relative[]>;

  traits(name: string, signal: AbortSignal): Promise<Traits>;

  /** Makes every start of these units wait, also the second half of a restart, until `releaseStarts` or for HOLD_MS. */
  holdStarts(holder: string, names: readonly string[], signal: AbortSignal): Promise<void>;

  /** Ends all of this holder's holds, whichever connection made them. */
  releaseStarts(holder: string, signal: AbortSignal): Promise<void>;

  /** Clears the failed state, the start limit and the count of restarts, if there are any. */
  resetFailed(name: string, signal: AbortSignal): Promise<void>;

  usage(name: string, signal: AbortSignal): Promise<Usage>;

  daemonReload(signal: AbortSignal): Promise<void>;

  /** Also while a delay inhibitor holds the shutdown up. */
  isShuttingDown(signal: AbortSignal): Promise<boolean>;

  /**
   * Calls back when a unit that was asked about changes, and without a name when changes may have been missed.
   * Returns the function that ends this.
   */
  onChange(listener: (name: string | undefined) => void): () => void;
}

/** systemd understood the request and declined it. `code` is its own word for why, such as `NoSuchUnit`. */
export class Refusal extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

/** The manager is too old, or of a later boot than this `Host`. No retry helps: the agent has to end. */
export class UnfitManager extends Error {}

/** No process runs, and no job is about to change that. */
export function isDown(state: UnitState): boolean {
  return state.job === '' && !isUp(state);
}

/** It is active, or on its way up or down. A job that only waits in the queue does not count. */
export function isUp({ activeState }: Pick<UnitState, 'activeState'>): boolean {
  return activeState !== 'inactive' && activeState !== 'failed';
}

/** In the pause of `Restart=`. */
export function isBetweenRestarts({ subState }: Pick<UnitState, 'subState'>): boolean {
  return subState.includes('auto-restart');
}

/** In the pause of `Restart=`, after a run that failed. */
export function awaitsRetry(state: UnitState): boolean {
  return isBetweenRestarts(state) && state.result !== 'success';
}

export function describeExit({ status, killed }: Exit): string {
  return `${killed ? 'signal' : 'status'} ${status}`;
}
