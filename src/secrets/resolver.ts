import { messageOf } from '../crd/errors.ts';
import { sha256, sortedEntries } from '../crd/json.ts';
import { LIMITS } from '../crd/limits.ts';
import { type Secret, type Secrets, secretsVersion } from '../crd/secret.ts';
import type { Context } from '../runtime/context.ts';
import { withTimeout } from '../runtime/wait.ts';
import { WorkQueue } from '../runtime/work-queue.ts';
import { quote, suggestion } from '../unit/error.ts';
import { vaultParts } from '../unit/supplies.ts';
import { type Entry, NoSuchSecret, type SecretSources, type Values } from './source.ts';
import { variableProblem } from './text.ts';

const POLL_MS = 10_000;
const RETRY_MS = 3000;
const TIMEOUT_MS = 10_000;
const CONCURRENCY = 8;

/** With a version and a problem, a source is down and its last values serve. With neither, they are being read. */
export interface Resolved {
  readonly version?: string | undefined;
  readonly values?: Values;
  readonly problem?: string | undefined;
}

/** Where a value is. All that share an `id` are read together. */
interface Location {
  readonly id: string;
  /** For messages. */
  readonly title: string;
  readonly key: string;
  readonly changes: boolean;
  readonly read: (signal: AbortSignal) => Promise<Entry> | undefined;
  /** Why there is no `read`. */
  readonly lack: string;
}

interface Followed {
  readonly location: Location;
  entry?: Entry | undefined;
  problem?: string | undefined;
  wanted: boolean;
}

/** Keeps the values that the leader needs in memory, and up to date. */
export class SecretResolver {
  readonly #sources: SecretSources;
  readonly #context: Context;
  readonly #onChange: () => void;
  readonly #queue: WorkQueue;
  readonly #followed = new Map<string, Followed>();

  constructor(sources: SecretSources, context: Context, onChange: () => void) {
    this.#sources = sources;
    this.#context = context;
    this.#onChange = onChange;
    this.#queue = new WorkQueue('secrets', context, CONCURRENCY, (id, signal) => this.#read(id, signal));
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run(signal);
  }

  /** What is known now. Its sources are followed from here on. */
  resolve(declared: Secrets): Resolved {
    const values = new Map<string, Uint8Array>();
    const versions: string[] = [];
    const problems: string[] = [];
    for (const [name, secret] of sortedEntries(declared)) {
      const location = locate(secret, this.#sources);
      const { entry, problem } = this.#follow(location);
      const value = entry?.values.get(location.key);
      const flaw = entry && flawOf(entry, location.key, secret);
      const text = `the secret ${name} (${location.title}): ${flaw ?? problem}`;
      // What makes it unusable is said first.
      if (flaw ?? problem) problems[flaw || !entry ? 'unshift' : 'push'](text);
      if (entry && value && !flaw) values.set(name, value);
      versions.push(entry?.version ?? '');
    }
    if (values.size < versions.length) return { problem: problems[0] };
    const bytes = [...values.values()].reduce((sum, { length }) => sum + length, 0);
    if (bytes > LIMITS.secretBytes)
      return { problem: `secrets of ${LIMITS.secretBytes} bytes or less: they hold ${bytes}` };
    return { version: secretsVersion(declared, versions), values, problem: problems[0] };
  }

  /** Runs `askAll`, and forgets every value that it does not `resolve`. */
  retaining<T>(askAll: () => T): T {
    for (const followed of this.#followed.values()) followed.wanted = false;
    const result = askAll();
    for (const [id, { wanted }] of this.#followed) if (!wanted) this.#followed.delete(id);
    return result;
  }

  #follow(location: Location): Followed {
    const followed = this.#followed.get(location.id) ?? { location, wanted: true };
    if (!this.#followed.has(location.id)) this.#queue.add(location.id);
    this.#followed.set(location.id, followed);
    followed.wanted = true;
    return followed;
  }

  async #read(id: string, signal: AbortSignal): Promise<number | undefined> {
    const followed = this.#followed.get(id);
    if (!followed) return undefined;
    const { location, entry: before, problem: earlier } = followed;
    const { clock, log } = this.#context;
    try {
      followed.entry = await withTimeout(clock, TIMEOUT_MS, signal, async (each) => {
        const entry = await location.read(each);
        if (!entry) throw new NoSuchSecret(location.lack);
        return entry;
      });
      followed.problem = undefined;
    } catch (error) {
      signal.throwIfAborted();
      followed.problem = messageOf(error);
      if (error instanceof NoSuchSecret) followed.entry = undefined;
    }
    const { entry, problem } = followed;
    if (problem && problem !== earlier) log.warn({ secret: location.title, problem }, 'cannot read a secret');
    if (entry?.version !== before?.version || problem !== earlier) this.#onChange();
    return problem ? RETRY_MS : location.changes ? POLL_MS : undefined;
  }
}

function locate({ age = '', vault, kubernetes }: Secret, sources: SecretSources): Location {
  if (vault) {
    const path = vaultParts(vault);
    const read: Location['read'] = (signal) => sources.vault?.(vault, signal);
    const lack = 'the server has no --vault-addr';
    return {
      id: `vault ${JSON.stringify(path)}`,
      title: `Vault's ${path.join('/')}`,
      key: vault.key,
      changes: true,
      read,
      lack,
    };
  }
  if (kubernetes) {
    const title = `Secret ${kubernetes.name}`;
    const read: Location['read'] = (signal) => sources.kubernetes?.(kubernetes.name, signal);
    return { id: title, title, key: kubernetes.key, changes: true, read, lack: 'the store is not Kubernetes' };
  }
  const read: Location['read'] = (signal) => sources.age?.(age, signal);
  return {
    id: `age ${sha256(age)}`,
    title: 'age',
    key: '',
    changes: false,
    read,
    lack: 'the server has no --age-identity',
  };
}

function flawOf({ values }: Entry, key: string, { env }: Secret): string | undefined {
  const value = values.get(key);
  if (!value) return `it has no key ${quote(key)}${suggestion(key, [...values.keys()])}`;
  const problem = value.length === 0 ? 'is empty' : env && variableProblem(value);
  return problem ? `its value ${problem}` : undefined;
}
