import PQueue from 'p-queue';
import { AssignmentKind } from '../../crd/assignment.ts';
import { machineLeaseName } from '../../crd/lease.ts';
import { draft, type Resource } from '../../crd/resource.ts';
import { RevisionKind, type RevisionSpec } from '../../crd/revision.ts';
import type { Plan } from '../../planner/plan.ts';
import type { Action } from '../../planner/round/actions.ts';
import type { ClusterState } from '../../planner/state/cluster-state.ts';
import { MultiMap } from '../../planner/state/multimap.ts';
import type { Caches } from '../../runtime/caches.ts';
import type { Term } from '../../runtime/leader-election.ts';
import { isStoreError, StoreError } from '../../store/store.ts';
import { labelsOf } from './assignment-labels.ts';
import type { SecretSupply } from './secret-supply.ts';

const CONCURRENT_WRITES = 256;

export interface Outcome {
  readonly action: Action;
  /** Undefined if it was stored. */
  readonly error: unknown;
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

  /** Also returns the Revisions that could not be stored. */
  async apply(): Promise<{ outcomes: Outcome[]; unstored: Set<string> }> {
    const queue = new PQueue({ concurrency: CONCURRENT_WRITES });
    const outcomes: Outcome[] = [];
    const unstored = new Set<string>();
    const submit = async (task: () => Promise<unknown>): Promise<void> => {
      if (queue.size >= CONCURRENT_WRITES) await queue.onEmpty();
      void queue.add(task);
    };
    const { actions } = this.#plan;
    for (const action of [...actions.filter(retires), ...actions.filter((each) => !retires(each))]) {
      const record = (error: unknown): number => outcomes.push({ action, error });
      await submit(() => this.#performAfterTargets(action, []).then(() => record(undefined), record));
    }
    for (const name of this.#plan.revisions.keys())
      await submit(() => this.#storeRevision(name).catch(() => unstored.add(name)));
    await queue.onIdle();
    return { outcomes, unstored };
  }

  /** A follower is placed only once its targets are, or it could start without them. In a cycle, one goes first. */
  #performAfterTargets(action: Action, followers: readonly Action[]): Promise<void> {
    return this.#once(`Assignment/${action.name}`, async () => {
      const { machine, machineOf = [] } = action.spec;
      const targets = (action.type === 'create' ? machineOf : [])
        .flatMap((name) => this.#placements.get(`${name}/${machine}`) ?? [])
        .filter((target) => !followers.includes(target));
      await Promise.all(targets.map((target) => this.#performAfterTargets(target, [...followers, action])));
      if (action.type === 'create') await this.#retireOn(machine);
      await this.#perform(action);
    });
  }

  /** An agent must learn what goes before what comes, or a newcomer could start while its port is still taken. */
  #retireOn(machine: string): Promise<void> {
    return this.#once(`retirements/${machine}`, async () => {
      await Promise.allSettled([...this.#retirements.get(machine)].map((each) => this.#performAfterTargets(each, [])));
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
