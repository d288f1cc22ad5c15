import type { Assignment, AssignmentStatus } from '../../../crd/assignment.ts';
import { bindingOf } from '../../../crd/binding.ts';
import { sameJson } from '../../../crd/json.ts';
import { oneLine } from '../../../crd/printable.ts';
import type { Context, InstanceCounts } from '../../../runtime/context.ts';
import { WorkQueue } from '../../../runtime/work-queue.ts';
import type { Store } from '../../../store/store.ts';
import type { Assignments } from '../sources/assignments.ts';
import type { HostBindings } from '../state/bindings.ts';
import type { StatusUpdate } from '../state/reasons.ts';
import { afterWrite, earliestWrite } from './pace.ts';

/** Most waits end sooner than this, and then cost no write. */
const PENDING_DELAY_MS = 750;
const CONCURRENCY = 16;

/** Fields that keep their value until an update names them. They outlast a reboot, in the store. */
type Lasting =
  'job' | 'lastRun' | 'lastSuccessTime' | 'runRequest' | 'warnings' | 'ticksSince' | 'lastTrigger' | 'ports';

/** Names every other field that this version owns, so that those of newer versions are all that is kept. */
const BLANK: Record<Exclude<keyof StatusUpdate, 'outcome' | Lasting>, undefined> = {
  reason: undefined,
  message: undefined,
  revision: undefined,
  restart: undefined,
  reload: undefined,
  stop: undefined,
  loadState: undefined,
  activeState: undefined,
  subState: undefined,
  result: undefined,
  exitStatus: undefined,
  failures: undefined,
  serving: undefined,
  restarts: undefined,
  lastCrash: undefined,
  runningSince: undefined,
  nextElapse: undefined,
  bound: undefined,
  secretsVersion: undefined,
  leaving: undefined,
};

interface Entry {
  readonly uid: string;
  /** The generation that was judged. The status is written to no other. */
  readonly generation: number;
  readonly status: AssignmentStatus;
  readonly due: number;
  readonly pace: { spentUntil: number };
}

/** Brings each Assignment's status in the store up to the latest update. */
export class StatusWriter {
  readonly #store: Store;
  readonly #context: Context;
  readonly #assignments: Assignments;
  readonly #bootID: string;
  readonly #bindings: HostBindings;
  readonly #queue: WorkQueue;
  readonly #entries = new Map<string, Entry>();

  constructor(store: Store, context: Context, assignments: Assignments, bootID: string, bindings: HostBindings) {
    this.#bindings = bindings;
    this.#store = store;
    this.#context = context;
    this.#assignments = assignments;
    this.#bootID = bootID;
    this.#queue = new WorkQueue('agent-status', context, CONCURRENCY, (name, signal) => this.#write(name, signal));
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run(signal);
  }

  /** With `inForce` false, the status does not yet claim to describe this generation. */
  report(assignment: Assignment, update: StatusUpdate, inForce = true): void {
    const { name, uid, generation = 0 } = assignment.metadata;
    const previous = this.#entry(assignment);
    const observedGeneration = inForce ? generation : generation - 1;
    const message = update.message && oneLine(update.message);
    const bound = this.#bindings.has(bindingOf(assignment.spec)) || undefined;
    const status = {
      ...previous?.status,
      ...BLANK,
      ...update,
      message,
      bound,
      observedGeneration,
      bootID: this.#bootID,
    };
    const { job, runRequest, ticksSince } = status;
    const now = this.#context.clock.now();
    const isNews = (record: unknown, stored: unknown): boolean => record !== undefined && !sameJson(record, stored);
    const urgent =
      update.outcome !== 'Pending' ||
      // The scheduler takes the next instance down on the strength of this one.
      (update.reason === 'CannotStart' && assignment.status?.outcome === 'Ready') ||
      update.leaving !== assignment.status?.leaving ||
      isNews(ticksSince, assignment.status?.ticksSince) ||
      isNews(job, assignment.status?.job) ||
      isNews(runRequest, assignment.status?.runRequest);
    const waitingSince = previous?.status.outcome === 'Pending' && previous.due > now ? previous.due : undefined;
    const due = urgent ? now : (waitingSince ?? now + PENDING_DELAY_MS);
    const pace = previous?.generation === generation ? previous.pace : { spentUntil: now };
    this.#entries.set(name, { uid, generation, status, due, pace });
    if (!this.#next(assignment)) return;
    if (urgent) this.#queue.add(name);
    else this.#queue.addAfter(name, due - now);
  }

  /** The last status of this very generation. */
  latest(assignment: Assignment): AssignmentStatus | undefined {
    const entry = this.#entry(assignment);
    return entry?.generation === assignment.metadata.generation ? entry?.status : undefined;
  }

  /** Call when the stored object changed. */
  recheck(name: string): void {
    const assignment = this.#assignments.get(name);
    if (!assignment) this.#entries.delete(name);
    else if (this.#next(assignment)) this.#queue.add(name);
  }

  clear(): void {
    this.#entries.clear();
  }

  counts(): InstanceCounts {
    const counts = { ready: 0, starting: 0, failed: 0, pending: 0, lost: 0 };
    const columns = { Ready: 'ready', Pending: 'starting', Failed: 'failed', Refused: 'pending' } as const;
    for (const { status } of this.#entries.values())
      if (status.outcome !== 'Unloaded') counts[columns[status.outcome]]++;
    return counts;
  }

  #entry({ metadata }: Assignment): Entry | undefined {
    const entry = this.#entries.get(metadata.name);
    return entry?.uid === metadata.uid ? entry : undefined;
  }

  /** The status to write, unless the store has it. */
  #next(assignment: Assignment): AssignmentStatus | undefined {
    const wanted = this.latest(assignment);
    const stored = assignment.status;
    const next = wanted && { ...stored, ...wanted, ...lasting(stored, wanted) };
    return sameJson(next, stored) ? undefined : next;
  }

  async #write(name: string, signal: AbortSignal): Promise<number | undefined> {
    const assignment = this.#assignments.get(name);
    const status = assignment && this.#next(assignment);
    const entry = assignment && this.#entry(assignment);
    if (!assignment || !status || !entry) return undefined;
    const { clock } = this.#context;
    const { due, pace } = entry;
    const earlyMs = Math.max(due, earliestWrite(pace.spentUntil, assignment.status, status)) - clock.now();
    if (earlyMs > 0) return earlyMs;
    const written = await this.#store.updateStatus(assignment, status, signal);
    pace.spentUntil = afterWrite(pace.spentUntil, clock.now());
    // Otherwise the cache has moved on, or has been dropped for a fresh listing that this must not get ahead of.
    if (this.#assignments.get(name) === assignment) this.#assignments.observe(written);
    return undefined;
  }
}

/** What outlasts a unit's files on the host: what last ran here, if a reboot took them, and how a job ended. */
function lasting(stored: AssignmentStatus | undefined, wanted: AssignmentStatus): Partial<AssignmentStatus> {
  if (!stored || wanted.revision !== undefined) return {};
  const { job, reason, message, revision, restart, result, exitStatus } = stored;
  if (wanted.outcome !== 'Unloaded') return { revision, restart };
  return job && job.state !== 'Started' ? { reason, message, revision, restart, result, exitStatus } : {};
}
