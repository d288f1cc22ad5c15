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
  readonly exit: { readonly status: number; readonly killed: boolean } | undefined;
  /** Automatic restarts since the last `resetFailed`. */
  readonly restarts: number;
  readonly lastEvent: UnitEvent | undefined;
}

export type JobType = 'start' | 'stop' | 'restart';

/** One service manager. Every call ends: with a result, a `Refusal`, or an Error after which its effect is unknown. */
export interface Systemd {
  /** The state of each name, which must be no bare template. Loads the files of units that are not in memory. */
  states(names: readonly string[], signal: AbortSignal): Promise<Map<string, UnitState>>;

  /** Whether systemd holds the text of any of these units in memory, so that only a daemon-reload shows it a change. */
  remembersAny(names: readonly string[], signal: AbortSignal): Promise<boolean>;

  /** Returns once the job is queued. Jobs are queued in the order of the calls. */
  enqueue(type: JobType, name: string, signal: AbortSignal): Promise<void>;

  /** Clears the failed state, the start limit and the count of restarts, if there are any. */
  resetFailed(name: string, signal: AbortSignal): Promise<void>;

  daemonReload(signal: AbortSignal): Promise<void>;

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

/** No process runs, and no job is about to change that. */
export function isDown({ activeState, job }: UnitState): boolean {
  return job === '' && (activeState === 'inactive' || activeState === 'failed');
}
