/** Turns a task into systemd's jobs, so that it reaches the units that it should and no other. */
import { isUp, type JobType, Refusal, type Relation, type Systemd } from '../../../systemd/systemd.ts';
import { unitNameProblem } from '../../../unit/name.ts';
import { serviceOfSocket } from '../../../unit/ties.ts';
import { parseWorkload } from '../../../unit/workload.ts';
import { type Neighbours, named, shunnedBy } from '../run/neighbours.ts';
import { triggeredBy } from '../run/ordering.ts';
import { DEPENDENTS, fateOf, type Verb } from '../run/propagation.ts';
import { isLaunched, nameOf, type UnitRecord } from '../state/records.ts';

export interface Reach {
  /** The units that go down with it, those that are nearest first. */
  readonly along: readonly string[];
  /** Whether systemd would take others too. */
  readonly spares: boolean;
  /** A unit that keeps it from being stopped. */
  readonly blocker?: string | undefined;
}

export interface Manner {
  /** The starts stay held afterwards. */
  readonly hold: boolean;
  /** It has been started before, here or elsewhere, and no user has asked for it to begin anew. */
  readonly goesOn: boolean;
}

export const NO_REACH: Reach = { along: [], spares: false };

const PULLS: readonly Relation[] = ['Requires', 'BindsTo', 'Wants'];
const REPELS: readonly Relation[] = ['Conflicts', 'ConflictedBy'];

export class Jobs {
  readonly #systemd: Systemd;
  readonly #neighbours: Neighbours;
  readonly #signal: AbortSignal;

  constructor(systemd: Systemd, neighbours: Neighbours, signal: AbortSignal) {
    this.#systemd = systemd;
    this.#neighbours = neighbours;
    this.#signal = signal;
  }

  async reachOf(record: UnitRecord, verb: Verb): Promise<Reach> {
    const reached = new Set([nameOf(record), ...(await this.serviceInTheWay(record, verb))]);
    let spares = false;
    for (const unit of reached) {
      for (const dependent of await this.#systemd.relatives(unit, DEPENDENTS, this.#signal)) {
        if (!dependent.up || reached.has(dependent.name)) continue;
        const fate = fateOf(verb, unit, dependent, this.#neighbours.record(dependent.name));
        if (fate === 'blocks') return { ...NO_REACH, blocker: dependent.name };
        if (fate === 'along') reached.add(dependent.name);
        else spares = true;
      }
    }
    return { along: [...reached].slice(1), spares };
  }

  /** A socket cannot start while its service runs, and that goes on answering when the socket has stopped. */
  async serviceInTheWay(record: UnitRecord, verb: Verb): Promise<string[]> {
    const service = serviceOfSocket(parseWorkload(record.revision), nameOf(record));
    if (!service) return [];
    const spec = this.#neighbours.record(service)?.assignment.spec;
    if (verb !== 'restart' && (!spec || isLaunched(spec) || spec.suspended)) return [];
    const state = (await this.#systemd.states([service], this.#signal)).get(service);
    return state && isUp(state) ? [service] : [];
  }

  /** A unit that runs and that this one's start would stop. At a first start, its own Conflicts= are meant to. */
  async rivalOf(name: string, repair: boolean): Promise<string | undefined> {
    const rivals = await this.#systemd.relatives(name, repair ? REPELS : ['ConflictedBy'], this.#signal);
    return rivals.find((each) => each.up && (repair || !this.#neighbours.record(each.name)))?.name;
  }

  async missingOf(names: readonly string[]): Promise<string | undefined> {
    // systemd ignores a name that is not valid, and refuses to be asked about one.
    const valid = names.filter((name) => !unitNameProblem(name));
    const states = valid.length > 0 ? await this.#systemd.states(valid, this.#signal) : [];
    return [...states].find(([, { loadState }]) => loadState === 'not-found' || loadState === 'masked')?.[0];
  }

  async enqueue(type: JobType, record: UnitRecord, { along, spares }: Reach, { hold, goesOn }: Manner): Promise<void> {
    const name = nameOf(record);
    const shunned = type === 'start' || type === 'restart' ? shunnedBy(record, this.#neighbours) : new Set<string>();
    // A timer may require its job, which then runs whenever the timer starts.
    const job = goesOn && !name.endsWith('.socket') ? triggeredBy(record) : undefined;
    if (job && named(record, 'Requires', 'BindsTo', 'Wants').includes(job)) shunned.add(job);
    if (along.length === 0 && !spares && !hold && (shunned.size === 0 || type === 'start')) {
      return type === 'start' ? this.#start(name, shunned) : this.#systemd.enqueue(type, name, this.#signal);
    }
    // Otherwise one of them could be back before the next has its job.
    const holds = hold || type !== 'stop';
    if (holds) await this.#systemd.holdStarts(name, [name, ...along], this.#signal);
    try {
      // It is refused here, while nothing has stopped, if it lacks what it requires.
      if (type !== 'stop' && !hold) await this.#start(name, shunned);
      for (const other of along.toReversed())
        await this.#alone(type === 'stop' ? 'stop' : 'restart', other).catch(unlessRefused);
      if (type !== 'start') await this.#alone(type, name);
    } finally {
      if (holds && !hold) await this.#systemd.releaseStarts(name, this.#signal);
    }
  }

  /** Takes back a start that waits in the queue. */
  cancel(name: string): Promise<void> {
    return this.#alone('stop', name).catch(unlessRefused);
  }

  /** Starts a unit, and does by hand what systemd would do to others for it, except to the `shunned`. */
  async #start(name: string, shunned: ReadonlySet<string>, seen = new Set<string>()): Promise<void> {
    if (shunned.size === 0) return this.#systemd.enqueue('start', name, this.#signal);
    seen.add(name);
    const relatives = await this.#systemd.relatives(name, [...PULLS, ...REPELS, 'Requisite'], this.#signal);
    const absent = relatives.find(({ relation, up }) => relation === 'Requisite' && !up);
    if (absent) throw new Refusal('NotActive', `${absent.name}, which it names in Requisite=, is not active`);
    const needed = relatives.filter((each) => PULLS.includes(each.relation) && !each.up && !shunned.has(each.name));
    // A start that fails keeps back only the jobs that are in the queue by then.
    const holder = `what ${name} needs`;
    if (needed.length > 0)
      await this.#systemd.holdStarts(
        holder,
        needed.map((each) => each.name),
        this.#signal,
      );
    try {
      for (const { name: other, relation } of needed) {
        if (seen.has(other)) continue;
        const started = this.#start(other, this.#neighbours.record(other) ? shunned : new Set(), seen);
        await (relation === 'Wants' ? started.catch(unlessRefused) : started);
      }
      for (const rival of relatives.filter(({ relation, up }) => REPELS.includes(relation) && up))
        await this.#systemd.enqueue('stop', rival.name, this.#signal);
      await this.#alone('start', name);
    } finally {
      if (needed.length > 0) await this.#systemd.releaseStarts(holder, this.#signal);
    }
  }

  #alone(type: JobType, name: string): Promise<void> {
    return this.#systemd.enqueue(type, name, this.#signal, 'alone');
  }
}

function unlessRefused(error: unknown): void {
  if (!(error instanceof Refusal)) throw error;
}
