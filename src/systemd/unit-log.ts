import { type Exit, isBetweenRestarts, type RunEnd, type UnitEvent, type UnitState } from './systemd.ts';

/** One row of systemd's unit list. */
export interface Row extends Pick<UnitState, 'id' | 'loadState' | 'activeState' | 'subState' | 'job'> {
  readonly path: string;
  readonly jobPath: string;
}

export const RUN_TIMES = ['InactiveExitTimestamp', 'StateChangeTimestamp'];
export const TIMER_TIMES = [
  'NextElapseUSecRealtime',
  'NextElapseUSecMonotonic',
  'LastTriggerUSec',
  'LastTriggerUSecMonotonic',
];

/** Other properties change without anything that an agent cares about having happened. */
const NOTABLE = ['ActiveState', 'SubState', 'InvocationID', 'Result', 'NRestarts', ...TIMER_TIMES];
export const KEPT = new Set([
  ...NOTABLE,
  ...RUN_TIMES,
  'StateChangeTimestampMonotonic',
  'ExecMainCode',
  'ExecMainStatus',
  'ConditionResult',
  'ConditionTimestamp',
]);

const EXITED = 1;
const ENDS_KEPT = 8;

/** From the code and status of waitid(2). */
export function exitOf(code: number, status: number): Exit | undefined {
  return code === 0 ? undefined : { status, killed: code !== EXITED };
}

interface EndedJob {
  readonly path: string;
  readonly result: string;
  readonly leftDown: boolean;
  readonly beganRun: boolean;
}

/** What one connection has heard about one unit. It saves calls, and outlasts systemd's own memory of the unit. */
export class UnitLog {
  readonly #properties = new Map<string, unknown>();
  #startJob: string | undefined;
  #lastJob: EndedJob | undefined;
  #exited = false;
  /** Whether a run has begun since the last job ended. The next job to end is then the one that started it. */
  #began = false;
  /** The invocation whose start was cancelled. It may well end with status 0. */
  #cutOff: string | undefined;
  #ends: readonly RunEnd[] = [];
  /** Counts signals, to tell whether one arrived during a call. */
  signals = 0;

  has(property: string): boolean {
    return this.#properties.has(property);
  }

  set(property: string, value: unknown): void {
    this.#properties.set(property, Buffer.isBuffer(value) ? value.toString('hex') : value);
  }

  forget(property: string): void {
    this.#properties.delete(property);
  }

  /** Takes in a PropertiesChanged signal. Returns whether it told anything notable. */
  changed(read: (property: string) => unknown): boolean {
    const before = NOTABLE.map((property) => this.#properties.get(property));
    const wasDown = this.#isDown();
    const wasRunning = this.#isRunning();
    const known = this.has('ActiveState');
    for (const property of KEPT) {
      const value = read(property);
      if (value !== undefined) this.set(property, value);
    }
    this.signals++;
    if (!wasDown && this.#isDown()) this.#exited = true;
    // A signal may give a new invocation beside the old state, so only a change of state begins or ends a run.
    if (this.#isRunning())
      this.#began = this.#text('ActiveState') !== 'active' && (this.#began || (known && !wasRunning));
    // The unit's own properties come last, after those of its type, so the result is in by now.
    else if (read('SubState') !== undefined && (wasRunning || this.#text('Result') !== 'success')) this.noteEnd();
    if (this.#isPausing() && this.end) this.amend(this.end.id, { restarted: true });
    return NOTABLE.some((property, index) => this.#properties.get(property) !== before[index]);
  }

  /** Takes in a row that no signal has overtaken. If it disagrees with the signals, some are still to come. */
  listed({ activeState, subState }: Row): void {
    if (this.#text('ActiveState') === activeState && this.#text('SubState') === subState) return;
    // A timer that has stopped is soon forgotten, and its last trigger with it.
    const lasting = isDownState(activeState)
      ? [...this.#properties].filter(([key]) => key.startsWith('LastTrigger'))
      : [];
    this.#properties.clear();
    for (const [property, value] of lasting) this.#properties.set(property, value);
    this.set('ActiveState', activeState);
    this.set('SubState', subState);
  }

  /** Called before a job is asked for, so that no earlier event or end is taken for its outcome. */
  expectJob(): void {
    this.#lastJob = undefined;
    this.#exited = false;
    this.#ends = [];
  }

  /** A finished job does not say what type it was. */
  jobStarts(path: string): void {
    this.#startJob = path;
  }

  jobEnded(path: string, result: string, now: number): void {
    const beganRun = this.#began;
    this.#lastJob = { path, result, leftDown: this.#isDown(), beganRun };
    this.#began = false;
    if (beganRun && result === 'canceled') this.#cutOff = this.#text('InvocationID');
    if (beganRun || !this.#isDown()) return;
    const start = { exit: undefined, command: undefined, restarted: false, startedAt: undefined, endedAt: now };
    if (result === 'dependency' || result === 'assert') this.#add({ ...start, id: `${path} ${now}`, result });
    if (result === 'done' && this.#isUnmet())
      this.#add({ ...start, id: this.#text('ConditionTimestamp'), result: 'skipped' });
  }

  /** Remembers how the present invocation ended, if it has. */
  noteEnd(): void {
    const id = this.#text('InvocationID');
    if (id === '' || !this.has('Result') || this.#isRunning()) return;
    const said = this.#text('Result');
    const result = said === 'success' && id === this.#cutOff ? 'canceled' : said;
    this.#add({
      id,
      result: result === 'exec-condition' ? 'skipped' : result,
      exit: this.#exit(),
      command: undefined,
      restarted: this.#isPausing(),
      startedAt: this.#time('InactiveExitTimestamp'),
      endedAt: this.#time('StateChangeTimestamp'),
    });
  }

  /** The end of the present invocation, if it has ended. */
  get end(): RunEnd | undefined {
    return this.#ends.find(({ id }) => id === this.#text('InvocationID'));
  }

  /** The end of the present invocation, if it failed and the command to blame is not known yet. */
  get unexplained(): RunEnd | undefined {
    const { end } = this;
    const failed = this.#text('ActiveState') === 'failed' || this.#isPausing();
    return failed && end?.result !== 'success' && end?.command === undefined ? end : undefined;
  }

  amend(id: string, facts: Partial<RunEnd>): void {
    this.#ends = this.#ends.map((end) => (end.id === id ? { ...end, ...facts } : end));
  }

  state(row: Row): UnitState {
    // Signals may have overtaken the row. Whether a restart follows is then still open, and another look is due.
    const open = isDownState(row.activeState) || this.end?.restarted ? undefined : this.end;
    return {
      id: row.id,
      loadState: row.loadState,
      activeState: row.activeState,
      subState: row.subState,
      job: row.job,
      fragmentPath: this.#text('FragmentPath'),
      invocationID: this.#text('InvocationID'),
      result: this.#text('Result') || 'success',
      exit: this.#exit(),
      restarts: this.#number('NRestarts'),
      lastEvent: this.#lastEvent(),
      ends: open ? this.#ends.filter((end) => end !== open) : this.#ends,
      startedAt: row.activeState === 'activating' ? this.#time('InactiveExitTimestamp') : undefined,
      nextElapse: row.activeState === 'active' ? this.#nextElapse() : undefined,
      armedAt:
        row.activeState === 'active' && this.has('LastTriggerUSec') ? this.#time('InactiveExitTimestamp') : undefined,
      // The time of a stamp file is given as the last trigger too, but only on the wall clock.
      lastTrigger: this.#time('LastTriggerUSecMonotonic') && this.#time('LastTriggerUSec'),
    };
  }

  #add(end: RunEnd): void {
    if (!this.#ends.some(({ id }) => id === end.id)) this.#ends = [...this.#ends, end].slice(-ENDS_KEPT);
  }

  #exit(): Exit | undefined {
    return exitOf(this.#number('ExecMainCode'), this.#number('ExecMainStatus'));
  }

  #nextElapse(): number | undefined {
    const monotonic = this.#time('NextElapseUSecMonotonic');
    const offset = (this.#time('StateChangeTimestamp') ?? 0) - (this.#time('StateChangeTimestampMonotonic') ?? 0);
    const times = [this.#time('NextElapseUSecRealtime'), monotonic && monotonic + offset];
    const next = Math.min(...times.filter((time) => time !== undefined));
    return next === Infinity ? undefined : next;
  }

  #lastEvent(): UnitEvent | undefined {
    if (!this.#lastJob) return this.#exited ? 'done' : undefined;
    const { path, result, leftDown, beganRun } = this.#lastJob;
    if (result === 'canceled') return 'stopped';
    if (result === 'dependency') return 'dependency';
    if (result !== 'done') return 'failed';
    if (!leftDown) return 'done';
    if (path !== this.#startJob && !beganRun) return 'stopped';
    return this.#isUnmet() || this.#text('Result') === 'exec-condition' ? 'skipped' : 'done';
  }

  #isUnmet(): boolean {
    return this.#properties.get('ConditionResult') === false && this.#number('ConditionTimestamp') > 0;
  }

  #isPausing(): boolean {
    return isBetweenRestarts({ subState: this.#text('SubState') });
  }

  #isRunning(): boolean {
    return !this.#isDown() && !this.#isPausing();
  }

  #isDown(): boolean {
    return isDownState(this.#text('ActiveState'));
  }

  /** In milliseconds. systemd says "never" with 0, or with the largest number. */
  #time(property: string): number | undefined {
    const microseconds = this.#number(property);
    return microseconds > 0 && microseconds <= Number.MAX_SAFE_INTEGER ? microseconds / 1000 : undefined;
  }

  #text(property: string): string {
    return String(this.#properties.get(property) ?? '');
  }

  #number(property: string): number {
    return Number(this.#properties.get(property) ?? 0);
  }
}

function isDownState(activeState: string): boolean {
  return ['inactive', 'failed', ''].includes(activeState);
}
