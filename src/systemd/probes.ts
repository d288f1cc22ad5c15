import { existsSync, readlinkSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Clock } from '../runtime/clock.ts';
import { RESERVED_PREFIX } from '../unit/compile.ts';
import type { Check } from '../unit/probes.ts';
import type { ProbeResult } from './host.ts';
import { probeExec, SYSTEM_FOLDERS } from './probe-exec.ts';
import { failed, LOOPBACK, noAnswer, PASSED, probeNetwork } from './probe-network.ts';
import { execStart, type Properties, runOnHost, type Transients, UNOBTRUSIVE } from './transient.ts';

export interface ProbeParts {
  readonly systemd: Transients;
  readonly clock: Clock;
  readonly user: boolean;
  readonly hostRoot: string;
  /** The agent's folder for what a reboot removes. */
  readonly runtime: string;
}

const PROXY = '/lib/systemd/systemd-socket-proxyd';
const HELPER_TIMEOUT_MS = 10_000;

/** Runs probes. From a pod, the host's loopback is reached through helpers that the host's systemd runs. */
export class HostProbes {
  readonly #parts: ProbeParts;
  #sharesNetwork: Promise<boolean> | undefined;
  /** The proxies that are being started, by port. */
  readonly #starting = new Map<number, Promise<void>>();

  constructor(parts: ProbeParts) {
    this.#parts = parts;
  }

  async run(check: Check, timeoutMs: number, signal: AbortSignal): Promise<ProbeResult> {
    const { systemd, clock, user, runtime } = this.#parts;
    // Where a user's manager keeps the other folders differs by version.
    const folders = user ? { Runtime: dirname(runtime) } : SYSTEM_FOLDERS;
    if (check.type === 'exec') return probeExec(systemd, check, folders, timeoutMs, signal);
    if (await this.isOnHostNetwork()) return probeNetwork(check, undefined, timeoutMs, clock, signal);
    return check.type === 'http'
      ? this.#throughProxy(check, timeoutMs, signal)
      : this.#knock(check.port, timeoutMs, signal);
  }

  /** A namespace has the same number wherever it is seen from. */
  isOnHostNetwork(): Promise<boolean> {
    const ask = async (): Promise<boolean> => {
      const script = 'host=$(readlink /proc/self/ns/net) || exit 2; [ "$host" = "$0" ]';
      const command = ['/bin/sh', '-c', script, readlinkSync('/proc/self/ns/net')];
      const { signal } = new AbortController();
      const { job, exit } = await runOnHost(this.#parts.systemd, command, HELPER_TIMEOUT_MS, {}, signal);
      if (job !== 'done' && exit?.status !== 1) throw new Error("cannot tell how to reach the host's network");
      return job === 'done';
    };
    this.#sharesNetwork ??= ask().catch((error: unknown) => {
      this.#sharesNetwork = undefined;
      throw error;
    });
    return this.#sharesNetwork;
  }

  /** Through a proxy, a closed port would look like a server that hangs up at once. */
  async #knock(port: number, timeoutMs: number, signal: AbortSignal): Promise<ProbeResult> {
    const command = ['bash', '-c', `exec 3<>/dev/tcp/${LOOPBACK}/${port}`];
    const silent: Properties = { StandardOutput: ['s', 'null'] };
    const { job, result, exit } = await runOnHost(this.#parts.systemd, command, timeoutMs, silent, signal);
    if (job === 'done') return PASSED;
    if (result === 'timeout') return failed(`port ${port}: ${noAnswer(timeoutMs)}`);
    if (exit?.status === 1) return failed(`port ${port}: connection refused`);
    throw new Error(`the host cannot run bash: ${result ?? job}`);
  }

  async #throughProxy(
    check: Extract<Check, { type: 'http' }>,
    timeoutMs: number,
    signal: AbortSignal,
  ): Promise<ProbeResult> {
    const { systemd, clock, hostRoot, runtime } = this.#parts;
    const { port } = check;
    const name = `${RESERVED_PREFIX}proxy-${port}`;
    const path = `${runtime}/probes/${port}`;
    if (!this.#starting.has(port) && !existsSync(join(hostRoot, path))) {
      this.#starting.set(
        port,
        this.#startProxy(name, path, port).finally(() => this.#starting.delete(port)),
      );
    }
    await this.#starting.get(port);
    const result = await probeNetwork(check, join(hostRoot, path), timeoutMs, clock, signal);
    if (result.outcome === 'passed' || (await systemd.property(`${name}.service`, 'MainPID', signal))) return result;
    rmSync(join(hostRoot, path), { force: true });
    throw new Error(`${name}.service has ended`);
  }

  /** The proxy ends once it is idle, and takes its socket with it. */
  async #startProxy(name: string, path: string, port: number): Promise<void> {
    const { systemd, user } = this.#parts;
    const service: Properties = {
      ...UNOBTRUSIVE,
      ...execStart([PROXY, '--exit-idle-time=60s', `${LOOPBACK}:${port}`]),
      Type: ['s', 'exec'],
      DynamicUser: ['b', !user],
      Requires: ['as', [`${name}.socket`]],
      TimeoutStartUSec: ['t', BigInt(HELPER_TIMEOUT_MS * 1000)],
    };
    const socket: Properties = {
      ...UNOBTRUSIVE,
      Listen: ['a(ss)', [['Stream', path]]],
      SocketMode: ['u', 0o600],
      RemoveOnStop: ['b', true],
      StopWhenUnneeded: ['b', true],
    };
    const { signal } = new AbortController();
    const { job, result } = await systemd.startTransient(
      `${name}.service`,
      service,
      { [`${name}.socket`]: socket },
      signal,
    );
    if (job !== 'done') throw new Error(`the host cannot run ${PROXY}: ${result ?? job}`);
  }
}
