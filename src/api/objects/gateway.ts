import assert from 'node:assert';
import { messageOf } from '../../crd/errors.ts';
import { API_VERSION, type Draft, OBJECT_NAME, type Resource } from '../../crd/resource.ts';
import type { Token } from '../../crd/token.ts';
import type { Context } from '../../runtime/context.ts';
import { linked } from '../../store/abortable.ts';
import { type Call, type CallOf, inBatches } from '../../store/http/protocol.ts';
import { isStoreError, type Selector, type Store, StoreError } from '../../store/store.ts';
import { raceError } from '../../store/writes.ts';
import { type Admission, audit, type Caller } from '../caller.ts';
import { IssuedTokens } from '../issued-tokens.ts';
import { LogRelay } from '../logs/relay.ts';
import { type Facts, rule, type View } from './confinement.ts';
import { join } from './join.ts';
import { Needs } from './needs.ts';
import { SharedWatches } from './shared-watches.ts';
import { inView } from './views.ts';

type Write = CallOf<'create' | 'update' | 'updateStatus' | 'delete'>;

const ITEMS_PER_PAGE = 100;
const ENDLESS: readonly Call['op'][] = ['watch', 'logs', 'logRequests'];

/** The store as a server offers it: to each caller its own part, and never from a cache. It knows nothing of HTTP. */
export class Gateway {
  readonly logs = new LogRelay();
  readonly #store: Store;
  readonly #context: Context;
  readonly #watches: SharedWatches;
  readonly #tokens: IssuedTokens;
  readonly #needs: Needs;

  constructor(store: Store, context: Context, stopped: AbortSignal) {
    this.#store = store;
    this.#context = context;
    this.#watches = new SharedWatches(store, context.clock, stopped);
    this.#tokens = new IssuedTokens(store, this.#watches, context, stopped);
    this.#needs = new Needs(store);
  }

  admit(token: Token, signal: AbortSignal): Promise<Admission> {
    return this.#tokens.admit(token, signal);
  }

  /** An answer that has no end of its own ends with the caller's credentials. */
  async *answer({ caller, onRevoked }: Admission, call: Call, signal: AbortSignal): AsyncGenerator<unknown> {
    if (!onRevoked || !ENDLESS.includes(call.op)) return yield* this.#answer(caller, call, signal);
    const { attempt, release } = linked(signal);
    const stopWaiting = onRevoked((why) => attempt.abort(why));
    try {
      yield* this.#answer(caller, call, attempt.signal);
    } finally {
      stopWaiting();
      release();
    }
  }

  async *#answer(caller: Caller, call: Call, signal: AbortSignal): AsyncGenerator<unknown> {
    switch (call.op) {
      case 'create':
      case 'update':
      case 'updateStatus':
      case 'delete':
      case 'join':
        yield await this.#audited(caller, call, signal);
        return;
      case 'get': {
        const facts = await this.#factsOf(caller, call, signal);
        const view = permit(caller, call, facts);
        yield facts.stored ? inView(view, facts.stored) : null;
        return;
      }
    }
    const view = permit(caller, call, {});
    const show = (object: Resource): Resource => {
      if (caller.role === 'agent') this.#needs.sent(caller, object);
      return inView(view, object);
    };
    switch (call.op) {
      case 'identity':
        yield await this.#store.identity(signal);
        return;
      case 'list': {
        const { items, revision } = await this.#watches.list(call.kind, selectorOf(call), signal);
        if (items.length === 0) yield { items, revision };
        for (const page of inBatches(items, () => 1, ITEMS_PER_PAGE)) yield { items: page.map(show), revision };
        return;
      }
      case 'watch':
        for await (const changes of this.#watches.watch(call.kind, selectorOf(call), call.after, signal)) {
          yield changes.map((change) => (change.type === 'put' ? { ...change, object: show(change.object) } : change));
        }
        return;
      case 'logs':
        return yield* this.logs.read(call.machine, call.query, signal);
      case 'logRequests':
        return yield* this.logs.requests(call.machine, signal);
      case 'logLines':
        return await this.logs.deliver(call, signal);
    }
  }

  async #factsOf(caller: Caller, call: CallOf<'get'> | Write, signal: AbortSignal): Promise<Facts> {
    const { op, kind, name } = call;
    // Stores put a name into a key or a path.
    const stored = op !== 'create' && OBJECT_NAME.test(name) ? await this.#store.get(kind, name, signal) : undefined;
    if (caller.role !== 'agent' || op !== 'get') return { stored };
    if (kind === 'Revision') return { stored, needed: await this.#needs.revision(caller, name, signal) };
    return { stored, needed: stored?.kind === 'Assignment' && (await this.#needs.otherCopy(caller, stored, signal)) };
  }

  /** Logs each write by a person and each join, whatever comes of it, and what an agent is refused. */
  async #audited(caller: Caller, call: Write | CallOf<'join'>, signal: AbortSignal): Promise<Resource | null> {
    const object = call.op === 'join' ? `machine/${call.machine}` : `${call.kind.toLowerCase()}/${call.name}`;
    const record = (outcome: string): void => audit(this.#context.log, caller, call.op, object, outcome);
    try {
      const written = await (call.op === 'join' ? this.#join(caller, call, signal) : this.#write(caller, call, signal));
      if (written) this.#tokens.observe(written, false);
      if (caller.role !== 'agent') record('done');
      return call.op === 'join' ? null : written;
    } catch (error) {
      if (caller.role !== 'agent' || isStoreError(error, 'Denied')) record(messageOf(error));
      throw error;
    }
  }

  async #join(caller: Caller, call: CallOf<'join'>, signal: AbortSignal): Promise<Resource> {
    permit(caller, call, {});
    assert(caller.role === 'join');
    return join(this.#store, caller, call, await this.#tokens.machines(signal), signal);
  }

  async #write(caller: Caller, call: Write, signal: AbortSignal): Promise<Resource | null> {
    const facts = await this.#factsOf(caller, call, signal);
    const { stored } = facts;
    const { kind, name } = call;
    const named: Draft = { apiVersion: API_VERSION, kind, metadata: { name }, spec: undefined };
    if (call.op === 'create') {
      permit(caller, call, facts);
      const { labels, annotations, spec } = call;
      return this.#store.create({ ...named, metadata: { name, labels, annotations }, spec }, signal);
    }
    const current = stored?.metadata.uid === call.uid && stored.metadata.resourceVersion === call.resourceVersion;
    permit(caller, call, { ...facts, outdated: !current });
    if (!current) throw raceError(stored ? 'Conflict' : 'NotFound', named);
    if (call.op === 'updateStatus') return this.#store.updateStatus(stored, call.status, signal);
    if (call.op === 'update') {
      return this.#store.update(
        stored,
        { labels: call.labels, annotations: call.annotations, spec: call.spec },
        signal,
      );
    }
    await this.#store.delete(stored, signal);
    this.#tokens.observe(stored, true);
    return null;
  }
}

function permit(caller: Caller, call: Call, facts: Facts): View {
  const ruling = rule(caller, call, facts);
  if ('view' in ruling) return ruling.view;
  const what = [call.op, 'kind' in call && call.kind, 'name' in call && call.name].filter(Boolean).join(' ');
  throw new StoreError('Denied', `${caller.name} may not ${what}: ${ruling.refusal}`);
}

function selectorOf({ selector }: CallOf<'list' | 'watch'>): Selector {
  if (selector.machine === undefined || OBJECT_NAME.test(selector.machine)) return selector;
  throw new StoreError('Invalid', `${JSON.stringify(selector.machine)} is no machine's name`);
}
