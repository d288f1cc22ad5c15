/** When a silent machine counts as lost. Every time here is on this process's monotonic clock. */
import { DEFAULT_TTL_SECONDS, isHeld, type Lease, RESTART_GRACE_SECONDS } from '../../crd/lease.ts';

/** When most machines go silent at once, the fault is more likely ours or the network's than theirs. */
export const MASS_SILENCE_PAUSE_SECONDS = 300;

const CENSUS_LIFE_MS = 100;

export type LivenessState =
  | { readonly state: 'alive' | 'paused'; readonly until: number }
  | { readonly state: 'expired' }
  | { readonly state: 'lost'; readonly since: number };

interface Heartbeat {
  readonly version: string | undefined;
  readonly held: boolean;
  readonly durationMs: number;
  readonly seenAt: number;
}

export class Liveness {
  readonly #heartbeats = new Map<string, Heartbeat>();
  #graceFrom = -Infinity;
  #census: { readonly at: number; readonly massSilence: boolean } | undefined;

  /** With no Lease at all, a machine gets the longest time that a Lease could have given it. */
  observe(machine: string, lease: Lease | undefined, now: number): void {
    const version = lease?.metadata.resourceVersion;
    const known = this.#heartbeats.get(machine);
    if (known && known.version === version) return;
    const seconds = lease ? (lease.spec.leaseDurationSeconds ?? DEFAULT_TTL_SECONDS) : RESTART_GRACE_SECONDS;
    this.#heartbeats.set(machine, { version, held: !lease || isHeld(lease), durationMs: seconds * 1000, seenAt: now });
  }

  forget(machine: string): void {
    this.#heartbeats.delete(machine);
  }

  /** Silence before this time proves nothing: the store or this process was not listening. */
  grantGrace(from: number): void {
    this.#graceFrom = Math.max(this.#graceFrom, from);
  }

  judge(machine: string, now: number): LivenessState {
    const heartbeat = this.#heartbeats.get(machine);
    if (!heartbeat?.held) return { state: 'lost', since: heartbeat?.seenAt ?? now };
    const until = this.#heardAt(heartbeat) + heartbeat.durationMs;
    if (now < until) return { state: 'alive', until };
    const pausedUntil = until + MASS_SILENCE_PAUSE_SECONDS * 1000;
    if (now >= pausedUntil) return { state: 'expired' };
    // One count serves all the machines that expire together.
    if (!this.#census || now - this.#census.at > CENSUS_LIFE_MS)
      this.#census = { at: now, massSilence: this.#isMassSilence(now) };
    return this.#census.massSilence ? { state: 'paused', until: pausedUntil } : { state: 'expired' };
  }

  #heardAt({ seenAt }: Heartbeat): number {
    return Math.max(seenAt, this.#graceFrom);
  }

  /** Agents renew three times in a Lease's duration, so half of it without a renewal is silence. */
  #isMassSilence(now: number): boolean {
    const held = [...this.#heartbeats.values()].filter(({ held, version }) => held && version !== undefined);
    const silent = held.filter((each) => now - this.#heardAt(each) > each.durationMs / 2).length;
    return silent >= 2 && silent * 2 > held.length;
  }
}
