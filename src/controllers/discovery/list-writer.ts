import { ENDPOINTS } from '../../crd/annotations.ts';
import type { Assignment } from '../../crd/assignment.ts';
import { type EndpointLists, type EndpointsFile, listKey } from '../../crd/endpoint.ts';
import { canonicalJson } from '../../crd/json.ts';
import { LIMITS } from '../../crd/limits.ts';
import { MultiMap } from '../../planner/state/multimap.ts';
import type { Caches } from '../../runtime/caches.ts';
import type { Context } from '../../runtime/context.ts';
import type { Term } from '../../runtime/leader-election.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import { referenceTo } from '../../unit/endpoints.ts';
import type { Directory } from './directory.ts';

const CONCURRENT_WRITES = 16;

/** Writes each list onto the Assignments that use it. An agent watches only its own, so no other is woken. */
export class ListWriter {
  readonly #caches: Caches;
  readonly #context: Context;
  readonly #term: Term;
  readonly #directory: Directory;
  readonly #queue: WorkQueue;
  /** The Assignments that use each reference, and the other way round. */
  readonly #users = new MultiMap<string>();
  readonly #uses = new Map<string, readonly string[]>();
  /** Assignments whose Revision the cache lacks. */
  readonly #early = new Set<string>();

  constructor(caches: Caches, context: Context, term: Term, directory: Directory) {
    this.#caches = caches;
    this.#context = context;
    this.#term = term;
    this.#directory = directory;
    this.#queue = new WorkQueue('endpoints', context, CONCURRENT_WRITES, (name, signal) => this.#write(name, signal));
    caches.assignments.onChange((name) => this.#index(name));
    caches.revisions.onChange(() => {
      for (const name of [...this.#early]) this.#index(name);
    });
    caches.onSync(() => this.#addAll(this.#uses.keys()));
    directory.onChange((reference) => this.#addAll(this.#users.get(reference)));
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run(signal);
  }

  #addAll(names: Iterable<string>): void {
    for (const name of names) this.#queue.add(name);
  }

  #index(name: string): void {
    const assignment = this.#caches.assignments.get(name);
    this.#early[assignment && !this.#caches.revisions.entry(assignment.spec.revision) ? 'add' : 'delete'](name);
    for (const reference of this.#uses.get(name) ?? []) this.#users.delete(reference, name);
    const references = assignment ? this.#filesOf(assignment).map(({ unit }) => referenceTo(unit)) : [];
    for (const reference of references) this.#users.add(reference, name);
    if (references.length === 0) this.#uses.delete(name);
    else {
      this.#uses.set(name, references);
      this.#queue.add(name);
    }
  }

  /** Those of the revision that runs too, which may be another for a long time. */
  #filesOf(assignment: Assignment): EndpointsFile[] {
    const { spec, status } = assignment;
    const names = status?.outcome === 'Unloaded' ? [] : [spec.revision, status?.revision ?? ''];
    return names.flatMap((name) => Object.values(this.#caches.revisions.get(name)?.spec.endpoints ?? {}));
  }

  async #write(name: string, signal: AbortSignal): Promise<undefined> {
    const { store, assignments, synced } = this.#caches;
    const assignment = assignments.get(name);
    // A cache that is being filled would make every list too short.
    if (!synced || !assignment || !this.#uses.has(name)) return;
    const { annotations } = assignment.metadata;
    const { lists, omitted } = this.#listsFor(this.#filesOf(assignment));
    const text = canonicalJson(lists);
    if (annotations?.[ENDPOINTS] === text) return;
    if (omitted > 0) this.#context.log.warn({ unit: assignment.spec.unitName, omitted }, 'too many endpoints to list');
    this.#term.assertHeld();
    assignments.observe(await store.update(assignment, { annotations: { ...annotations, [ENDPOINTS]: text } }, signal));
  }

  #listsFor(files: readonly EndpointsFile[]): { lists: EndpointLists; omitted: number } {
    const wanted = new Map(files.map((file) => [listKey(file), file]));
    const share = Math.floor(LIMITS.endpoints / wanted.size);
    const lists: EndpointLists = {};
    let omitted = 0;
    for (const [key, { unit, port: name }] of wanted) {
      const found = this.#directory.of(unit).filter(({ portName }) => portName === name);
      lists[key] = found.slice(0, share).map(({ address, port }) => [address, port]);
      omitted += Math.max(0, found.length - share);
    }
    return { lists, omitted };
  }
}
