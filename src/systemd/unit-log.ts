import type { UnitEvent, UnitState } from './systemd.ts';

/** One row of systemd's unit list. */
export interface Row extends Pick<UnitState, 'id' | 'loadState' | 'activeState' | 'subState' | 'job'> {
  readonly path: string;
  readonly jobPath: string;
}

/** Other properties change without anything that an agent cares about having happened. */
const NOTABLE = ['ActiveState', 'SubState', 'InvocationID', 'Result', 'NRestarts'];
export const KEPT = new Set([...NOTABLE, 'ExecMainCode', 'ExecMainStatus', 'ConditionResult', 'ConditionTimestamp']);

const EXITED = 1;

/** What one connection has heard about one unit. It saves calls, and outlasts systemd's own memory of the unit. */
export class UnitLog {
  readonly #properties = new Map<string, unknown>();
  #startJob: string | undefined;
  #lastJob: { readonly path: string; readonly result: string; readonly leftDown: boolean } | undefined;
  #exited = false;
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
    for (const property of KEPT) {
      const value = read(property);
      if (value !== undefined) this.set(property, value);
    }
    this.signals++;
    if (!wasDown && this.#isDown()) this.#exited = true;
    return NOTABLE.some((property, index) => this.#properties.get(property) !== before[index]);
  }

  /** Takes in a row that no signal has overtaken. If it disagrees with the signals, some are still to come. */
  listed({ activeState, subState }: Row): void {
    if (this.#text('ActiveState') === activeState && this.#text('SubState') === subState) return;
    this.#properties.clear();
    this.set('ActiveState', activeState);
    this.set('SubState', subState);
  }

  /** Called before a job is asked for, so that no earlier event is taken for its outcome. */
  expectJob(): void {
    this.#lastJob = undefined;
    this.#exited = false;
  }

  /** A finished job does not say what type it was. */
  jobStarts(path: string): void {
    this.#startJob = path;
  }

  jobEnded(path: string, result: string): void {
    this.#lastJob = { path, result, leftDown: this.#isDown() };
  }

  state(row: Row): UnitState {
    const code = this.#number('ExecMainCode');
    return {
      id: row.id,
      loadState: row.loadState,
      activeState: row.activeState,
      subState: row.subState,
      job: row.job,
      fragmentPath: this.#text('FragmentPath'),
      invocationID: this.#text('InvocationID'),
      result: this.#text('Result') || 'success',
      exit: code === 0 ? undefined : { status: this.#number('ExecMainStatus'), killed: code !== EXITED },
      restarts: this.#number('NRestarts'),
      lastEvent: this.#lastEvent(),
    };
  }

  #lastEvent(): UnitEvent | undefined {
    if (!this.#lastJob) return this.#exited ? 'done' : undefined;
    const { path, result, leftDown } = this.#lastJob;
    if (result === 'canceled') return 'stopped';
    if (result === 'dependency') return 'dependency';
    if (result !== 'done') return 'failed';
    if (!leftDown) return 'done';
    if (path !== this.#startJob) return 'stopped';
    const unmet = this.#properties.get('ConditionResult') === false && this.#number('ConditionTimestamp') > 0;
    return unmet || this.#text('Result') === 'exec-condition' ? 'skipped' : 'done';
  }

  #isDown(): boolean {
    return ['inactive', 'failed', ''].includes(this.#text('ActiveState'));
  }

  #text(property: string): string {
    return String(this.#properties.get(property) ?? '');
  }

  #number(property: string): number {
    return Number(this.#properties.get(property) ?? 0);
  }
}
