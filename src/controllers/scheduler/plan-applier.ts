import { AssignmentKind } from '../../crd/assignment.ts';
import { machineLeaseName } from '../../crd/lease.ts';
import { draft, type Resource } from '../../crd/resource.ts';
import { RevisionKind, type RevisionSpec } from '../../crd/revision.ts';
import type { Plan } from '../../planner/plan.ts';
import type { Action } from '../../planner/round/actions.ts';
import type { ClusterState } from '../../planner/state/cluster-state.ts';
import { stronglyConnected } from '../../planner/state/graph.ts';
import { MultiMap } from '../../planner/state/multimap.ts';
import type { Caches } from '../../runtime/caches.ts';
import type { Term } from '../../runtime/leader-election.ts';
import { isStoreError, StoreError } from '../../store/store.ts';
import { labelsOf } from './assignment-labels.ts';
import type { SecretSupply } from './secret-supply.ts';

const CONCURRENT_WRITES = 256;
/** So many of a plan's actions are written whatever else waits, so that every round gets somewhere. */
const LEAST_WRITES = 1000;

export interface Outcome {
  readonly action: Action;
  /** Undefined if it was stored. */
  readonly error: unknown;
}

interface Supervisor {
  onOutcome(outcome: Outcome): void;
  /** Whether something more urgent waits for the next round. */
  isOvertaken(): boolean;
}

function retires({ type, spec }: Action): boolean {
  return type === 'update' && spec.desiredState === 'inactive';
}

/** Stores one plan. An action fails alone, but for the placements that follow it. */
export class PlanApplier {
  readonly #caches: Caches;
  readonly #state: ClusterState;
  readonly #term: Term;
  readonly #secrets: SecretSupply;
  readonly #plan: Plan;
  readonly #signal: AbortSignal;
  /** Steps that many actions share, each taken once. */
  readonly #shared = new Map<string, Promise<void>>();
  /** By instance and machine. */
  readonly #placements = new Map<string, Action>();
  /** By machine. */
  readonly #retirements = new MultiMap<Action>();

  constructor(caches: Caches, state: ClusterState, term: Term, secrets: SecretSupply, plan: Plan, signal: AbortSignal) {
    this.#caches = caches;
    this.#state = state;
    this.#term = term;
    this.#secrets = secrets;
    this.#plan = plan;
    this.#signal = signal;
    for (const action of plan.actions) {
      if (action.type === 'create') this.#placements.set(`${action.spec.unitName}/${action.spec.machine}`, action);
      if (retires(action)) this.#retirements.add(action.spec.machine, action);
    }
  }

  /** Returns the Revisions that could not be stored, and the actions that it left for a later plan. */
  async apply({ onOutcome, isOvertaken }: Supervisor): Promise<{ unstored: Set<string>; skipped: Action[] }> {
    const { actions, revisions } = this.#plan;
    const ordered = [...actions.filter(retires), ...this.#inOrder(actions.filter((each) => !retires(each)))];
    const skipped: Action[] = [];
    let begun = 0;
    await concurrently(ordered, async (action) => {
      if (skipped.length > 0 || (++begun > LEAST_WRITES && isOvertaken())) return void skipped.push(action);
      const error = await this.#performAfterTargets(action).catch((cause: unknown) => cause);
      onOutcome({ action, error });
    });
    const unstored = new Set<string>();
    await concurrently([...revisions.keys()], (name) => this.#storeRevision(name).catch(() => void unstored.add(name)));
    return { unstored, skipped };
  }

  /** A machine's writes go together, so that its agent wakes once for all of them. Among them, targets come first. */
  #inOrder(actions: readonly Action[]): Action[] {
    const byMachine = new MultiMap<Action>();
    for (const action of actions) byMachine.add(action.spec.machine, action);
    return [...byMachine.keys()].flatMap((machine) =>
      stronglyConnected(byMachine.get(machine), (action) => this.#targetsOf(action)).flat(),
    );
  }

  #targetsOf({ type, spec: { machine, machineOf = [] } }: Action): Action[] {
    return type === 'create' ? machineOf.flatMap((name) => this.#placements.get(`${name}/${machine}`) ?? []) : [];
  }

  /** A follower is placed only once its targets are, or it could start without them. In a cycle, one goes first. */
  #performAfterTargets(action: Action): Promise<void> {
    const targets = this.#targetsOf(action).flatMap(({ name }) => this.#shared.get(`Assignment/${name}`) ?? []);
    return this.#once(`Assignment/${action.name}`, async () => {
      if (targets.length > 0) await Promise.all(targets);
      if (action.type === 'create' && this.#retirements.has(action.spec.machine))
        await this.#retireOn(action.spec.machine);
      await this.#perform(action);
    });
  }

  /** An agent must learn what goes before what comes, or a newcomer could start while its port is still taken. */
  #retireOn(machine: string): Promise<void> {
    return this.#once(`retirements/${machine}`, async () => {
      await Promise.allSettled([...this.#retirements.get(machine)].map((each) => this.#performAfterTargets(each)));
    });
  }

  async #perform(action: Action): Promise<void> {
    const { store, assignments } = this.#caches;
    const signal = this.#signal;
    const { revision } = action.spec;
    const { secrets } = this.#plan.revisions.get(revision) ?? this.#state.revisions.get(revision)?.spec ?? {};
    await this.#storeRevision(revision);
    const spec = secrets && action.type !== 'delete' ? await this.#secrets.sealed(action.spec, secrets) : action.spec;
    if (action.type === 'update') await this.#confirmUnit(action.spec.unit);
    if (action.type === 'delete' && action.revocation)
      await this.#confirmRevoked(action.spec.machine, action.revocation);
    this.#term.assertHeld();
    try {
      if (action.type === 'delete') {
        await store.delete(action.current, signal);
        assignments.observeDeleted(action.current);
      } else if (action.type === 'update') assignments.observe(await store.update(action.current, { spec }, signal));
      else
        assignments.observe(
          await store.create(
            draft(AssignmentKind, { name: action.name, labels: labelsOf(this.#state, spec) }, spec),
            signal,
          ),
        );
    } catch (error) {
      // The write may have happened, and the next plan must not give its room away.
      const actual = await store.get('Assignment', action.name, signal).catch(() => undefined);
      if (actual) assignments.observe(actual);
      throw error;
    }
  }

  #storeRevision(name: string): Promise<void> {
    const spec = this.#plan.revisions.get(name);
    return spec ? this.#once(`Revision/${name}`, () => this.#createRevision(name, spec)) : Promise.resolve();
  }

  async #createRevision(name: string, spec: RevisionSpec): Promise<void> {
    const { store, revisions } = this.#caches;
    this.#term.assertHeld();
    try {
      revisions.observe(await store.create(draft(RevisionKind, { name }, spec), this.#signal));
    } catch (error) {
      if (!isStoreError(error, 'AlreadyExists')) throw error;
    }
  }

  /** Each kind has its own watch, so the cached Unit could be older than the Assignments that are judged by it. */
  #confirmUnit(name: string): Promise<void> {
    return this.#once(`Unit/${name}`, async () => {
      const actual = await this.#caches.store.get('Unit', name, this.#signal);
      if (actual) this.#caches.units.observe(actual);
      const version = (unit: Resource | undefined): string => `${unit?.metadata.uid}/${unit?.metadata.generation}`;
      if (version(actual) !== version(this.#state.units.get(name)?.object))
        throw new StoreError('Conflict', `the Unit ${name} has changed`);
    });
  }

  /** The plan saw the Assignment retired before this read, so an agent that returns after it will see that too. */
  #confirmRevoked(machine: string, revocation: string): Promise<void> {
    return this.#once(`Lease/${machine}`, async () => {
      const lease = await this.#caches.store.get('Lease', machineLeaseName(machine), this.#signal);
      if (lease) this.#caches.leases.observe(lease);
      if (lease?.metadata.resourceVersion !== revocation)
        throw new StoreError('Conflict', `the Lease of ${machine} has changed`);
    });
  }

  #once(key: string, step: () => Promise<void>): Promise<void> {
    const result = this.#shared.get(key) ?? step();
    this.#shared.set(key, result);
    return result;
  }
}

/** Begins the work in order. */
async function concurrently<Item>(items: readonly Item[], work: (item: Item) => Promise<void>): Promise<void> {
  const queue = items.values();
  const worker = async (): Promise<void> => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: Math.min(items.length, CONCURRENT_WRITES) }, worker));
}
