import type { Assignment } from '../../crd/assignment.ts';
import { sameJson } from '../../crd/json.ts';
import { MultiMap } from '../../planner/state/multimap.ts';
import type { Caches } from '../../runtime/caches.ts';
import {
  compareEndpoints,
  type Endpoint,
  endpointsOf,
  referencesOf,
  referenceTo,
  whereabouts,
} from '../../unit/endpoints.ts';

/** The cluster's endpoints, kept up to date at the cost of what changes. */
export class Directory {
  readonly #caches: Caches;
  /** By Assignment, for those that report ports. */
  readonly #known = new Map<string, { readonly machine: string; readonly endpoints: readonly Endpoint[] }>();
  readonly #onMachine = new MultiMap<string>();
  readonly #byReference = new MultiMap<Endpoint>();
  readonly #listeners: ((reference: string) => void)[] = [];

  constructor(caches: Caches) {
    this.#caches = caches;
    caches.assignments.onChange((name) => this.#update(name));
    caches.machines.onChange((machine) => {
      for (const name of [...this.#onMachine.get(machine)]) this.#update(name);
    });
  }

  /** The endpoints of what a user has named, in order. */
  of(name: string): Endpoint[] {
    return [...this.#byReference.get(referenceTo(name))].sort(compareEndpoints);
  }

  /** Calls back with the `referenceTo` each name whose endpoints have changed. */
  onChange(listener: (reference: string) => void): void {
    this.#listeners.push(listener);
  }

  #update(name: string): void {
    const before = this.#known.get(name);
    const after = this.#look(this.#caches.assignments.get(name));
    if (sameJson(before, after)) return;
    for (const [verb, entry] of [
      ['delete', before],
      ['add', after],
    ] as const) {
      if (entry) this.#onMachine[verb](entry.machine, name);
      for (const endpoint of entry?.endpoints ?? [])
        for (const reference of referencesOf(endpoint)) this.#byReference[verb](reference, endpoint);
    }
    if (after) this.#known.set(name, after);
    else this.#known.delete(name);
    const changed = [before, after].flatMap((entry) => entry?.endpoints.flatMap(referencesOf) ?? []);
    for (const reference of new Set(changed)) for (const listener of this.#listeners) listener(reference);
  }

  #look(assignment: Assignment | undefined): { machine: string; endpoints: Endpoint[] } | undefined {
    if (!assignment?.status?.ports) return undefined;
    const { machine } = assignment.spec;
    return { machine, endpoints: endpointsOf(assignment, whereabouts(this.#caches.machines.get(machine))) };
  }
}
