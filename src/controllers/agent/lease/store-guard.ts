import PQueue from 'p-queue';
import { messageOf } from '../../../crd/errors.ts';
import { sameJson, tryParseJson } from '../../../crd/json.ts';
import { FENCE_GRACE_SECONDS, RESTART_GRACE_SECONDS } from '../../../crd/lease.ts';
import type { AgentReport } from '../../../crd/machine.ts';
import { z } from '../../../crd/zod.ts';
import type { Context } from '../../../runtime/context.ts';
import type { Host } from '../../../systemd/host.ts';
import type { Records, Seen, UnitRecord } from '../state/records.ts';

const memory = z.looseObject({
  format: z.literal(1),
  /** Tells this installation from one that merely has the same machine ID. */
  token: z.string(),
  store: z.string().optional(),
  /** The Machine whose Lease it last held, and the machine ID that it had then. */
  machine: z.object({ id: z.string(), name: z.string() }).optional(),
  /** Grows whenever another store is accepted. Records of earlier eras prove nothing against it. */
  era: z.int(),
  heartbeat: z.int(),
  leaseVersion: z.number(),
  hold: z.object({ token: z.string(), message: z.string() }).optional(),
  /** A copy of a fenced unit may run elsewhere until this uptime of this boot. */
  quiet: z.object({ bootID: z.string(), until: z.number(), ms: z.number() }).optional(),
  /** The uptime at which it last found that the store had lost data, with or without a hold. */
  loss: z.object({ bootID: z.string(), at: z.number(), accepted: z.boolean() }).optional(),
  /** The UIDs of its Machine and its Lease, when it last saw both. */
  registration: z.object({ machine: z.string(), lease: z.string() }).optional(),
});
type Memory = z.infer<typeof memory>;

/** Heartbeats between two writes to the disk; the copy under /run is written with each. */
const BEATS_PER_FLUSH = 100;

/** What the agent remembers of its store, by which it knows one that was wiped, replaced or restored. */
export class StoreGuard {
  readonly #host: Host;
  readonly #context: Context;
  readonly #records: Records;
  readonly #ttlMs: () => number;
  readonly #onChange: () => void;
  readonly #writes = new PQueue({ concurrency: 1 });
  #memory: Memory;

  constructor(host: Host, context: Context, records: Records, ttlMs: () => number, onChange: () => void) {
    this.#host = host;
    this.#context = context;
    this.#records = records;
    this.#ttlMs = ttlMs;
    this.#onChange = onChange;
    this.#memory = { format: 1, token: this.#newToken(), era: 0, heartbeat: 0, leaseVersion: 0 };
  }

  /** Call after the records are loaded: they stand in for a memory that was lost. */
  async load(): Promise<void> {
    const { bootID } = this.#host;
    const latest = this.#records.all().sort((a, b) => b.seen.era - a.seen.era)[0]?.seen;
    this.#memory = (await readMemory(this.#host)) ?? { ...this.#memory, store: latest?.store, era: latest?.era ?? 0 };
    const { quiet, loss } = this.#memory;
    // A soft reboot does not set it back.
    const uptime = this.#host.uptime();
    if (quiet && quiet.bootID !== bootID) this.#memory.quiet = { ...quiet, bootID, until: uptime + quiet.ms };
    if (loss && loss.bootID !== bootID) this.#memory.loss = { ...loss, bootID, at: uptime };
    await this.flush();
  }

  get token(): string {
    return this.#memory.token;
  }

  get hold(): AgentReport['hold'] {
    return this.#memory.hold;
  }

  get heartbeat(): number {
    return this.#memory.heartbeat;
  }

  /** How much longer no fenced unit may start. */
  get quietMs(): number {
    return this.#memory.quiet ? Math.max(0, this.#memory.quiet.until - this.#host.uptime()) : 0;
  }

  /** A loss of the store's data, for as long as other machines may have yet to say what they run. */
  get loss(): { readonly agoMs: number; readonly accepted: boolean } | undefined {
    const { loss, hold } = this.#memory;
    const agoMs = this.#host.uptime() - (loss?.at ?? 0);
    return loss && (hold || agoMs < this.#longestLeaseMs) ? { agoMs, accepted: loss.accepted } : undefined;
  }

  get registration(): Memory['registration'] {
    return this.#memory.registration;
  }

  rememberRegistration(registration: NonNullable<Memory['registration']>): Promise<void> {
    this.#memory = { ...this.#memory, registration };
    return this.flush();
  }

  seen(tenure: string): Seen {
    return { store: this.#memory.store ?? '', era: this.#memory.era, tenure };
  }

  /** Whether the store may be held to what this record says of it. */
  binds({ seen }: UnitRecord): boolean {
    return seen.era === this.#memory.era;
  }

  /** Returns whether it is the store that was last seen. */
  async checkIdentity(id: string): Promise<boolean> {
    const { store } = this.#memory;
    if (store === id) return true;
    this.#memory = { ...this.#memory, store: id, heartbeat: 0, leaseVersion: 0, hold: undefined };
    await (store === undefined ? this.flush() : this.distrust('it is not the store that this machine knew'));
    return store === undefined;
  }

  /** Call before a write. Returns whether the store is where it was left, or further on. */
  async checkHeartbeat(count: number): Promise<boolean> {
    if (count >= this.#memory.heartbeat) return true;
    await this.distrust("it has gone back in time: this machine's Lease is older than it was");
    return false;
  }

  async checkRevision(revision: number): Promise<void> {
    if (this.#records.all().some((record) => this.binds(record) && record.assignment.version > revision)) {
      await this.distrust('it has gone back in time: its revision is lower than it was');
    }
  }

  async renewed(heartbeat: number, leaseVersion: number, created: boolean): Promise<void> {
    const wentBack = created && leaseVersion <= this.#memory.leaseVersion;
    this.#memory = { ...this.#memory, heartbeat, leaseVersion };
    if (wentBack) await this.distrust('it has gone back in time: its revision is lower than it was');
    // A slow disk must not delay the heartbeat.
    void this.#save(heartbeat % BEATS_PER_FLUSH === 1);
  }

  /** Call once the Lease is held, so that a name which clashes is never kept. */
  rememberName(name: string): void {
    const machine = { id: this.#host.machineID, name };
    if (sameJson(machine, this.#memory.machine)) return;
    this.#memory = { ...this.#memory, machine };
    void this.flush();
  }

  /** Takes effect at once, before the promise settles. Each new loss restarts the quiet time, also during a hold. */
  distrust(why: string): Promise<void> {
    if (!this.#memory.hold && this.#records.size > 0) {
      const message = `The agent stops nothing, because it distrusts the store: ${why}. If the store is right, run \`flotilla accept-store\`.`;
      this.#memory = { ...this.#memory, hold: { token: this.#newToken(), message } };
      this.#context.log.error({ why }, 'distrusting the store: no unit is stopped until `flotilla accept-store`');
    }
    this.#memory = { ...this.#memory, loss: { bootID: this.#host.bootID, at: this.#host.uptime(), accepted: false } };
    return this.keepQuiet(this.#longestLeaseMs);
  }

  /** The longest Lease that the old store can have held is that of an agent which is being restarted. */
  get #longestLeaseMs(): number {
    return Math.max(this.#ttlMs(), RESTART_GRACE_SECONDS * 1000);
  }

  /** Lets the lease of whoever else may run this machine's fenced units run out. */
  keepQuiet(leaseMs: number): Promise<void> {
    const ms = Math.max(leaseMs + FENCE_GRACE_SECONDS * 1000, this.quietMs);
    this.#memory = { ...this.#memory, quiet: { bootID: this.#host.bootID, until: this.#host.uptime() + ms, ms } };
    this.#onChange();
    return this.flush();
  }

  async accept(): Promise<void> {
    const { loss, era } = this.#memory;
    this.#memory = { ...this.#memory, hold: undefined, era: era + 1, loss: loss && { ...loss, accepted: true } };
    this.#context.log.info({}, 'accepting the store');
    this.#onChange();
    await this.flush();
  }

  /** After a leave, the machine may join any cluster, under any name. */
  forgetStore(): Promise<void> {
    this.#memory = { ...this.#memory, store: undefined, machine: undefined, hold: undefined, loss: undefined };
    return this.flush();
  }

  flush(): Promise<void> {
    return this.#save(true);
  }

  /** A host that cannot write must still heartbeat, or its healthy units would be started elsewhere. */
  #save(durable: boolean): Promise<void> {
    const { files, folders } = this.#host;
    return this.#writes.add(async () => {
      if (this.quietMs === 0) this.#memory.quiet = undefined;
      if (!this.loss) this.#memory.loss = undefined;
      const text = `${JSON.stringify(this.#memory)}\n`;
      for (const folder of durable ? [folders.runtime, folders.state] : [folders.runtime]) {
        await files
          .write(`${folder}/agent.json`, text, { secret: true, durable: folder === folders.state })
          .catch((error: unknown) =>
            this.#context.log.warn({ error: messageOf(error) }, "cannot save the agent's notes"),
          );
      }
    });
  }

  #newToken(): string {
    return Math.floor(this.#context.random() * 2 ** 48)
      .toString(16)
      .padStart(12, '0');
  }
}

export async function readMemory({ files, folders }: Host): Promise<Memory | undefined> {
  const text = (await files.read(`${folders.runtime}/agent.json`)) ?? (await files.read(`${folders.state}/agent.json`));
  return memory.safeParse(tryParseJson(text)).data;
}
