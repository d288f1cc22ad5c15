/** `--auto-tls`: the authority's key on disk, its fingerprint in the store, and the server's certificate in memory. */
import { createPrivateKey, createPublicKey, type KeyObject, X509Certificate } from 'node:crypto';
import { existsSync } from 'node:fs';
import { link, mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  AUTHORITY_DAYS,
  authorityCertificate,
  newKey,
  pemOf,
  SERVER_DAYS,
  serverCertificate,
} from '../api/certificates.ts';
import { usageError } from '../config/exit.ts';
import { readPem } from '../config/pem.ts';
import { AUTHORITY } from '../crd/annotations.ts';
import { messageOf } from '../crd/errors.ts';
import { LeaseKind } from '../crd/lease.ts';
import { draft } from '../crd/resource.ts';
import { AUTHORITY_LEASE, authorityOn } from '../crd/token.ts';
import type { Context } from '../runtime/context.ts';
import { sleep } from '../runtime/wait.ts';
import { NEVER } from '../store/abortable.ts';
import { fingerprintOf } from '../store/http/trust.ts';
import { againAfterRaces, type Store } from '../store/store.ts';

export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

const DAY_MS = 86_400_000;
const REVIEW_MS = 60_000;

export class AutoTls {
  readonly #folder: string;
  readonly #authority: KeyObject;
  readonly #store: Store;
  readonly #context: Context;
  readonly #names: () => readonly string[];
  #issued: { readonly pair: KeyPair; readonly names: string; readonly at: number } | undefined;

  private constructor(
    folder: string,
    authority: KeyObject,
    store: Store,
    context: Context,
    names: () => readonly string[],
  ) {
    this.#folder = folder;
    this.#authority = authority;
    this.#store = store;
    this.#context = context;
    this.#names = names;
  }

  /** Throws if the cluster has another authority. Once there is a key, it needs no store that answers. */
  static async open(folder: string, store: Store, context: Context, names: () => readonly string[]): Promise<AutoTls> {
    const path = join(folder, 'authority.key');
    if (!existsSync(path)) {
      if (authorityOn(await store.get('Lease', AUTHORITY_LEASE, NEVER))) throw anotherAuthority(folder);
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await place(path, pemOf(newKey()), 0o600, link);
      context.log.info({ folder }, "made the cluster's authority; back it up, and copy it to any further server");
    }
    const auto = new AutoTls(folder, await readKey(path), store, context, names);
    await auto.#announce(NEVER);
    return auto;
  }

  /** Issued anew after a third of its life, and when the host's addresses have changed. */
  async keyPair(): Promise<KeyPair> {
    const now = this.#context.clock.date();
    const names = [...new Set(this.#names())].sort();
    const age = Math.abs(now.getTime() - (this.#issued?.at ?? 0));
    if (this.#issued?.names === names.join() && age < (SERVER_DAYS / 3) * DAY_MS) return this.#issued.pair;
    const key = newKey();
    const cert = (await serverCertificate(this.#authority, key, names, now)) + (await this.#ownCertificate(now));
    this.#issued = { pair: { cert, key: pemOf(key) }, names: names.join(), at: now.getTime() };
    return this.#issued.pair;
  }

  /** Keeps the certificate fresh, and the fingerprint in a store that was down or wiped. */
  async run(use: (pair: KeyPair) => void, signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#context;
    for (;;) {
      await sleep(clock, REVIEW_MS, signal);
      const before = this.#issued?.pair;
      try {
        const pair = await this.keyPair();
        if (pair !== before) use(pair);
        await this.#announce(signal);
      } catch (error) {
        signal.throwIfAborted();
        log.error({ error: messageOf(error) }, 'cannot keep up --auto-tls');
      }
    }
  }

  async #announce(signal: AbortSignal): Promise<void> {
    const own = fingerprintOf(createPublicKey(this.#authority));
    const record = draft(LeaseKind, { name: AUTHORITY_LEASE, annotations: { [AUTHORITY]: own } }, {});
    const announced = await againAfterRaces(
      async () => (await this.#store.get('Lease', AUTHORITY_LEASE, signal)) ?? this.#store.create(record, signal),
    ).catch(() => record);
    if (authorityOn(announced) !== own) throw anotherAuthority(this.#folder);
  }

  /** The file is for browsers and curl, and any of its versions vouches for every server certificate. */
  async #ownCertificate(now: Date): Promise<string> {
    const path = join(this.#folder, 'authority.crt');
    const kept = await readFile(path, 'utf8')
      .then((pem) => new X509Certificate(pem))
      .catch(() => undefined);
    const fresh = kept && Date.parse(kept.validTo) - now.getTime() > (AUTHORITY_DAYS / 3) * DAY_MS;
    if (fresh && kept.checkPrivateKey(this.#authority)) return kept.toString();
    const pem = await authorityCertificate(this.#authority, now);
    // The folder may be a mounted Secret.
    await place(path, pem, 0o644, rename).catch((error: unknown) =>
      this.#context.log.warn({ error: messageOf(error) }, "cannot save the authority's certificate"),
    );
    return pem;
  }
}

async function readKey(path: string): Promise<KeyObject> {
  const pem = await readPem('--authority-dir', path);
  try {
    const key = createPrivateKey(pem);
    if (key.asymmetricKeyDetails?.namedCurve !== 'prime256v1') throw new Error('it is no P-256 key');
    return key;
  } catch (error) {
    throw usageError(`--authority-dir: cannot use ${path}: ${messageOf(error)}`);
  }
}

/** The file appears whole or not at all. With `link` it replaces none. */
async function place(path: string, text: string, mode: number, move: typeof link): Promise<void> {
  const draft = `${path}.${process.pid}`;
  await writeFile(draft, text, { mode, flush: true });
  await move(draft, path).finally(() => rm(draft, { force: true }));
}

function anotherAuthority(folder: string): Error {
  return usageError(
    `this cluster has an authority, and its key is not the one in ${folder}: copy authority.key there from another ` +
      'server or a backup. If it is lost, run `flotilla token revoke --all` on the store, and join every machine again',
  );
}
