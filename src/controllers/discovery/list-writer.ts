import { ENDPOINTS } from '../../crd/annotations.ts';
import type { Assignment } from '../../crd/assignment.ts';
import { type EndpointLists, type EndpointsFile, listKey } from '../../crd/endpoint.ts';
import { canonicalJson } from '../../crd/json.ts';
import { LIMITS } from '../../crd/limits.ts';
import { MultiMap } from '../../planner/state/multimap.ts';
import type { Caches } from '../../runtime/caches.ts';
import type { Context } from '../../runtime/context.ts';
import type { Term } from '../../runtime/leader-election.ts';
import { runTogether } from '../../runtime/wait.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import { referenceTo } from '../../unit/endpoints.ts';
import type { Directory } from './directory.ts';

const CONCURRENT_WRITES = 16;

interface Text {
  readonly text: string;
  /** How many endpoints did not fit. */
  readonly omitted: number;
  readonly references: readonly string[];
}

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
  /** Assignments whose Revision the cache lacks, by that Revision, and the other way round. */
  readonly #early = new MultiMap<string>();
  readonly #awaited = new Map<string, string>();
  /** Each set of lists is made once for all that use it, and kept until one of its references changes. */
  readonly #texts = new Map<string, Text>();
  readonly #textsWith = new MultiMap<string>();
  /** References whose users have yet to be queued. Many changes at once then queue them once. */
  readonly #changes: WorkQueue;

  constructor(caches: Caches, context: Context, term: Term, directory: Directory) {
    this.#caches = caches;
    this.#context = context;
    this.#term = term;
    this.#directory = directory;
    this.#queue = new WorkQueue('endpoints', context, CONCURRENT_WRITES, (name, signal) => this.#write(name, signal));
    caches.assignments.onChange((name) => this.#index(name));
    caches.revisions.onChange((revision) => {
      for (const name of [...this.#early.get(revision)]) this.#index(name);
    });
    caches.onSync(() => this.#addAll(this.#uses.keys()));
    this.#changes = new WorkQueue(
      'endpoint-changes',
      context,
      1,
      async (reference) => void this.#addAll(this.#users.get(reference)),
    );
    directory.onChange((reference) => {
      this.#forgetTexts(reference);
      if (this.#users.has(reference)) this.#changes.add(reference);
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return runTogether(signal, [(each) => this.#queue.run(each), (each) => this.#changes.run(each)]);
  }

  #addAll(names: Iterable<string>): void {
    for (const name of names) this.#queue.add(name);
  }

  #index(name: string): void {
    const assignment = this.#caches.assignments.get(name);
    this.#noteEarly(name, assignment?.spec.revision);
    const before = this.#uses.get(name) ?? [];
    for (const reference of before) this.#users.delete(reference, name);
    const references = assignment ? this.#filesOf(assignment).map(({ unit }) => referenceTo(unit)) : [];
    for (const reference of references) this.#users.add(reference, name);
    for (const reference of before) if (!this.#users.has(reference)) this.#forgetTexts(reference);
    if (references.length === 0) this.#uses.delete(name);
    else {
      this.#uses.set(name, references);
      this.#queue.add(name);
    }
  }

  #noteEarly(name: string, revision: string | undefined): void {
    this.#early.delete(this.#awaited.get(name) ?? '', name);
    this.#awaited.delete(name);
    if (revision === undefined || this.#caches.revisions.entry(revision)) return;
    this.#early.add(revision, name);
    this.#awaited.set(name, revision);
  }

  #forgetTexts(reference: string): void {
    for (const key of [...this.#textsWith.get(reference)]) {
      for (const each of this.#texts.get(key)?.references ?? []) this.#textsWith.delete(each, key);
      this.#texts.delete(key);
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
    const { text, omitted } = this.#textFor(this.#filesOf(assignment));
    if (annotations?.[ENDPOINTS] === text) return;
    if (omitted > 0) this.#context.log.warn({ unit: assignment.spec.unitName, omitted }, 'too many endpoints to list');
    this.#term.assertHeld();
    assignments.observe(await store.update(assignment, { annotations: { ...annotations, [ENDPOINTS]: text } }, signal));
  }

  #textFor(files: readonly EndpointsFile[]): Text {
    const wanted = new Map(files.map((file) => [listKey(file), file]));
    const key = JSON.stringify([...wanted.keys()]);
    const text = this.#texts.get(key) ?? this.#compose(wanted);
    this.#texts.set(key, text);
    for (const reference of text.references) this.#textsWith.add(reference, key);
    return text;
  }

  #compose(wanted: ReadonlyMap<string, EndpointsFile>): Text {
    const share = Math.floor(LIMITS.endpoints / wanted.size);
    const lists: EndpointLists = {};
    let omitted = 0;
    for (const [key, { unit, port: name }] of wanted) {
      const found = this.#directory.of(unit).filter(({ portName }) => portName === name);
      lists[key] = found.slice(0, share).map(({ address, port }) => [address, port]);
      omitted += Math.max(0, found.length - share);
    }
    return {
      text: canonicalJson(lists),
      omitted,
      references: [...wanted.values()].map(({ unit }) => referenceTo(unit)),
    };
  }
}
