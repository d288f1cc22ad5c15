import type { ITxnRequest, ITxnResponse } from 'etcd3/lib/rpc.js';
import { abortable } from '../abortable.ts';
import { isStoreError, StoreError } from '../store.ts';
import { explain, isOutOfSpace } from './errors.ts';
import { type Credentials, Member, type WatchStream } from './member.ts';
import { type Ranges, type Reading, readRanges } from './reads.ts';

/** How long one member may take over a probe before the next is asked too. */
const HEAD_START_MS = 250;
/** A request this slow makes later ones look for another member, long before its own deadline. */
const SUSPECT_AFTER_MS = 1000;

export interface ClientSettings extends Credentials {
  readonly description: string;
  readonly endpoints: readonly string[];
  readonly timeoutMs: number;
  /** Any key that this client may read. Reading it proves that a member has a quorum. */
  readonly probeKey: Buffer;
}

/** Sends every request to one member that is known to work, and looks for another when it fails or is slow. */
export class EtcdClient {
  readonly #settings: ClientSettings;
  readonly #members = new Map<string, Member>();
  #chosen: Member | undefined;
  #search: Promise<Member> | undefined;
  /** Where the next search starts. Random at first, to spread a cluster's agents over the members. */
  #first: number;
  #closed = false;

  constructor(settings: ClientSettings) {
    this.#settings = settings;
    this.#first = Math.floor(Math.random() * settings.endpoints.length);
  }

  /** A member that answered its last request. */
  async member(): Promise<Member> {
    if (this.#chosen) return this.#chosen;
    this.#search ??= this.#find().finally(() => {
      this.#search = undefined;
    });
    return this.#search;
  }

  /** Sends one request, once. */
  async send<T>(member: Member, request: (deadline: number) => Promise<T>): Promise<T> {
    const distrust = (): void => {
      if (this.#chosen === member) this.#chosen = undefined;
    };
    const slow = this.#settings.endpoints.length > 1 ? setTimeout(distrust, SUSPECT_AFTER_MS) : undefined;
    try {
      return await request(this.#deadline());
    } catch (cause) {
      const error = explain(this.#settings.description, cause);
      if (error.code === 'Unavailable' && !isOutOfSpace(error)) distrust();
      throw error;
    } finally {
      clearTimeout(slow);
    }
  }

  txn(member: Member, request: ITxnRequest): Promise<ITxnResponse> {
    return this.send(member, (deadline) => member.txn(request, deadline));
  }

  readFrom(member: Member, ranges: Ranges): Promise<Reading> {
    return this.send(member, (deadline) => readRanges(member, ranges, deadline));
  }

  read(ranges: Ranges, signal: AbortSignal): Promise<Reading> {
    return this.repeatable((member) => this.readFrom(member, ranges), signal);
  }

  /** For requests that are safe to repeat: tries once more if the member fails. */
  async repeatable<T>(request: (member: Member) => Promise<T>, signal: AbortSignal): Promise<T> {
    signal.throwIfAborted();
    const member = await abortable(this.member(), signal);
    try {
      return await abortable(request(member), signal);
    } catch (error) {
      if (signal.aborted || !isStoreError(error, 'Unavailable')) throw error;
      return abortable(request(await abortable(this.member(), signal)), signal);
    }
  }

  watch(member: Member): Promise<WatchStream> {
    return member.watch(this.#deadline());
  }

  close(): void {
    this.#closed = true;
    for (const member of this.#members.values()) this.#drop(member);
  }

  /** Probes the members in turn, each after the one before has failed or had its head start. The first to answer wins. */
  #find(): Promise<Member> {
    const { endpoints } = this.#settings;
    const waiting = [...endpoints.slice(this.#first), ...endpoints.slice(0, this.#first)];
    const deadline = this.#deadline();
    const failures: unknown[] = [];
    return new Promise((resolve, reject) => {
      let headStart: NodeJS.Timeout | undefined;
      let found = false;
      const succeed = (member: Member): void => {
        clearTimeout(headStart);
        if (found) return;
        found = true;
        this.#first = endpoints.indexOf(member.endpoint);
        if (!this.#closed) this.#chosen = member;
        resolve(member);
      };
      const fail = (error: unknown): void => {
        if (failures.push(error) < endpoints.length) askNext();
        else reject(failures.find((failure) => isStoreError(failure, 'Denied')) ?? failures[0]);
      };
      const askNext = (): void => {
        clearTimeout(headStart);
        const endpoint = waiting.shift();
        if (found || endpoint === undefined) return;
        if (waiting.length > 0) headStart = setTimeout(askNext, HEAD_START_MS);
        this.#probe(endpoint, deadline).then(succeed, fail);
      };
      askNext();
    });
  }

  /** A member that fails loses its connection, and with it its watches. One that is merely slow keeps them. */
  async #probe(endpoint: string, deadline: number): Promise<Member> {
    const { description, probeKey } = this.#settings;
    if (this.#closed) throw new StoreError('Unavailable', `${description} is closed`);
    const known = this.#members.get(endpoint);
    let member = known;
    try {
      member ??= new Member(endpoint, this.#settings);
      this.#members.set(endpoint, member);
      await member.range({ key: probeKey, count_only: true }, deadline);
      return member;
    } catch (error) {
      if (member) this.#drop(member);
      // An old connection fails while it backs off, even if the member has returned since.
      if (known && Date.now() < deadline) return this.#probe(endpoint, deadline);
      throw explain(description, error);
    }
  }

  #drop(member: Member): void {
    member.close();
    if (this.#members.get(member.endpoint) === member) this.#members.delete(member.endpoint);
    if (this.#chosen === member) this.#chosen = undefined;
  }

  #deadline(): number {
    return Date.now() + this.#settings.timeoutMs;
  }
}
