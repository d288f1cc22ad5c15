import { messageOf } from '../../../crd/errors.ts';
import { sameJson } from '../../../crd/json.ts';
import { PROBE_DEFAULTS, type Probe, type Probing } from '../../../crd/probe.ts';
import type { Context } from '../../../runtime/context.ts';
import { sleep } from '../../../runtime/wait.ts';
import type { Host, ProbeResult } from '../../../systemd/host.ts';
import { checkOf, PROBE_KINDS, type ProbeKind } from '../../../unit/probes.ts';
import type { Probed, Vitals } from '../state/vitals.ts';

interface Target {
  readonly name: string;
  readonly probing: Probing;
  readonly stop: AbortController;
  probed: Probed;
}

/** A service that is still coming up is asked again after this long, and then ever less often. */
const FIRST_RETRY_MS = 250;

/** Probes the units that are active. Each probe has a loop of its own, so one that hangs delays no other. */
export class Prober {
  readonly #host: Host;
  readonly #context: Context;
  readonly #wake: (name: string) => void;
  readonly #targets = new Map<string, Target>();

  constructor(host: Host, context: Context, wake: (name: string) => void) {
    this.#host = host;
    this.#context = context;
    this.#wake = wake;
  }

  findings(name: string, invocation: string): Probed | undefined {
    const probed = this.#targets.get(name)?.probed;
    return probed?.invocation === invocation ? probed : undefined;
  }

  /** Probes the invocation that the vitals name, if any, and no longer any other of that unit. */
  follow(name: string, { probing, probed }: Pick<Vitals, 'probing' | 'probed'> = {}): void {
    const known = this.#targets.get(name);
    if (known && known.probed.invocation === probed?.invocation && sameJson(known.probing, probing)) return;
    known?.stop.abort();
    this.#targets.delete(name);
    if (!probing || !probed) return;
    const target = { name, probing, probed, stop: new AbortController() };
    this.#targets.set(name, target);
    for (const kind of PROBE_KINDS) {
      const probe = probing[kind];
      if (probe) this.#loop(target, kind, probe).catch(() => {});
    }
  }

  stop(): void {
    for (const name of this.#targets.keys()) this.follow(name);
  }

  /** Ends only with the target's signal. */
  async #loop(target: Target, kind: ProbeKind, probe: Probe): Promise<void> {
    const { clock, random } = this.#context;
    const { signal } = target.stop;
    const settings = settingsOf(probe);
    const periodMs = settings.periodSeconds * 1000;
    const delayLeftMs = (): number => target.probed.since + settings.initialDelaySeconds * 1000 - this.#host.uptime();
    while (delayLeftMs() > 0 && target.probed.readiness === 'unknown')
      await sleep(clock, Math.min(delayLeftMs(), periodMs), signal);

    const isComingUp = (): boolean => kind === 'readinessProbe' && target.probed.readiness === 'unknown';
    // Probes that ran in step would slow each other down, and time out together.
    if (!isComingUp()) await sleep(clock, random() * periodMs, signal);
    for (let count = 0, streak = 0; ; count++) {
      const began = clock.now();
      const result = await this.#attempt(target, kind, probe);
      signal.throwIfAborted();
      const { probed } = target;
      const unable = 'trouble' in result;
      if (!unable) streak = nextStreak(streak, result);
      const trouble = { ...probed.trouble, [kind]: unable ? result.trouble : undefined };
      this.#update(target, { ...(unable ? probed : judge(probed, kind, settings, result, streak)), trouble });
      const retrying = isComingUp() && streak <= 0;
      const due = began + (retrying ? Math.min(FIRST_RETRY_MS * 2 ** count, periodMs) : periodMs);
      // Waking up costs more than a request, so those of one second go together.
      await sleep(clock, (probe.httpGet && !retrying ? Math.round(due / 1000) * 1000 : due) - clock.now(), signal);
    }
  }

  /** Trouble says nothing about the unit. */
  async #attempt(
    { name, probing, stop }: Target,
    kind: ProbeKind,
    probe: Probe,
  ): Promise<ProbeResult | { readonly trouble: string }> {
    try {
      const check = checkOf(kind, probe, probing.ports, name);
      const result = await this.#host.probe(check, settingsOf(probe).timeoutSeconds * 1000, stop.signal);
      // A mistyped command is no reason to restart a service.
      if (result.outcome === 'broken' && kind === 'livenessProbe') throw new Error(result.cause);
      return result;
    } catch (error) {
      return { trouble: `its ${kind} cannot run: ${messageOf(error)}` };
    }
  }

  #update(target: Target, probed: Probed): void {
    if (sameJson(probed, target.probed)) return;
    target.probed = probed;
    this.#wake(target.name);
  }
}

type Settings = Record<keyof typeof PROBE_DEFAULTS, number>;

function settingsOf(probe: Probe): Settings {
  const setting = (name: keyof Settings): number => probe[name] ?? PROBE_DEFAULTS[name];
  return {
    initialDelaySeconds: setting('initialDelaySeconds'),
    periodSeconds: setting('periodSeconds'),
    timeoutSeconds: setting('timeoutSeconds'),
    failureThreshold: setting('failureThreshold'),
    successThreshold: setting('successThreshold'),
  };
}

/** Passes in a row count up from 1, and failures down from -1. */
function nextStreak(streak: number, { outcome }: ProbeResult): number {
  return outcome === 'passed' ? Math.max(streak, 0) + 1 : Math.min(streak, 0) - 1;
}

function judge(probed: Probed, kind: ProbeKind, settings: Settings, result: ProbeResult, streak: number): Probed {
  if (result.outcome === 'passed') {
    if (streak < settings.successThreshold) return probed;
    return kind === 'livenessProbe'
      ? { ...probed, unresponsive: undefined }
      : { ...probed, readiness: 'passing', unready: undefined };
  }
  const counts = -streak >= settings.failureThreshold;
  if (kind === 'livenessProbe') return counts ? { ...probed, unresponsive: result.cause } : probed;
  if (probed.readiness !== 'passing') return { ...probed, unready: result.cause };
  return counts ? { ...probed, readiness: 'failing', unready: result.cause } : probed;
}
