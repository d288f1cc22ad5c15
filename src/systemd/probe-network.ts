/** HTTP and TCP probes, over a connection that this process makes. */
import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { connect } from 'node:net';
import { messageOf } from '../crd/errors.ts';
import type { Clock } from '../runtime/clock.ts';
import { TimeoutError, withTimeout } from '../runtime/wait.ts';
import type { Check } from '../unit/probes.ts';
import type { ProbeResult } from './host.ts';
import { codeOf } from './local-files.ts';

export const LOOPBACK = '127.0.0.1';
export const PASSED: ProbeResult = { outcome: 'passed' };

/** These say that this process or the host is short of something, and nothing about the unit. */
const OWN_FAULTS = ['EMFILE', 'ENFILE', 'ENOMEM', 'ENOBUFS', 'EADDRNOTAVAIL', 'EACCES', 'EPERM', 'ENOENT', 'EAGAIN'];
/** A proxy takes every connection, and hangs up if the port is closed. */
const CUT = 'the connection was refused or cut';
const CAUSES: Readonly<Record<string, string>> = { ECONNREFUSED: 'connection refused', ECONNRESET: CUT, EPIPE: CUT };
/** A timeout that is noticed so late was this process's own: it was frozen or starved, and the answer may be waiting. */
const LATE_MS = 500;
const MAX_BODY_BYTES = 10 * 1024;

export function failed(cause: string): ProbeResult {
  return { outcome: 'failed', cause };
}

export function noAnswer(timeoutMs: number): string {
  return `no answer within ${timeoutMs / 1000} s`;
}

/** `socketPath` leads to the port, where that cannot be reached directly. */
export async function probeNetwork(
  check: Exclude<Check, { type: 'exec' }>,
  socketPath: string | undefined,
  timeoutMs: number,
  clock: Clock,
  signal: AbortSignal,
): Promise<ProbeResult> {
  const what = check.type === 'http' ? `GET ${check.path} on port ${check.port}` : `port ${check.port}`;
  const due = clock.now() + timeoutMs;
  let timedOut = false;
  try {
    return await withTimeout(clock, timeoutMs, signal, (attempt) =>
      (check.type === 'http' ? get(check, socketPath, what, attempt) : knock(check.port, attempt)).finally(() => {
        timedOut = attempt.reason instanceof TimeoutError;
      }),
    );
  } catch (error) {
    signal.throwIfAborted();
    if (OWN_FAULTS.includes(codeOf(error))) throw error;
    if (timedOut && clock.now() > due + LATE_MS) throw new Error('the agent was held up');
    const known = CAUSES[codeOf(error)];
    return failed(`${what}: ${timedOut ? noAnswer(timeoutMs) : (known ?? (codeOf(error) || messageOf(error)))}`);
  }
}

async function get(
  { port, path, tls, headers }: Extract<Check, { type: 'http' }>,
  socketPath: string | undefined,
  what: string,
  signal: AbortSignal,
): Promise<ProbeResult> {
  const given = Object.fromEntries(headers.map(([name, value]) => [name.toLowerCase(), value]));
  const request = (tls ? httpsRequest : httpRequest)({
    ...(socketPath ? { socketPath } : { host: LOOPBACK, port }),
    path,
    headers: { host: `${LOOPBACK}:${port}`, 'user-agent': 'flotilla-probe', accept: '*/*', ...given },
    agent: false,
    rejectUnauthorized: false,
  });
  // The `signal` option would build an Error for each probe that has ended.
  signal.addEventListener('abort', () => request.destroy());
  // An error after the response has begun reaches its reader too.
  request.on('error', () => {}).end();
  const response: IncomingMessage = (await once(request, 'response'))[0];
  let bytes = 0;
  for await (const chunk of response) {
    bytes += chunk.length;
    if (bytes > MAX_BODY_BYTES) break;
  }
  const { statusCode = 0 } = response;
  return statusCode >= 200 && statusCode < 400 ? PASSED : failed(`${what}: HTTP ${statusCode}`);
}

async function knock(port: number, signal: AbortSignal): Promise<ProbeResult> {
  const socket = connect({ host: LOOPBACK, port });
  await once(socket, 'connect', { signal }).finally(() => socket.destroy());
  return PASSED;
}
