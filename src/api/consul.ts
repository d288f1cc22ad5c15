import { text } from 'node:stream/consumers';
import { messageOf } from '../crd/errors.ts';
import { below, request } from '../net/request.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Context } from '../runtime/context.ts';
import { backoff, sleep, type Task, withTimeout } from '../runtime/wait.ts';
import { VERSION } from '../version.ts';

export interface Consul {
  readonly url: URL;
  readonly token: string | undefined;
  /** PEM text. */
  readonly ca: string | undefined;
}

export interface ConsulService {
  readonly id: string;
  readonly name: string;
  readonly tags: readonly string[];
  readonly address: string;
  readonly port: number;
  /** Consul asks this address itself, so a killed process turns critical. */
  readonly checkURL: string;
}

const REQUEST_TIMEOUT_MS = 2000;
/** Registering again is harmless, and brings the entry back after Consul lost its data. */
export const REFRESH_MS = 30_000;

/** Keeps the service registered, and withdraws it on a clean stop. Never fails: units do not depend on Consul. */
export function consulRegistration(consul: Consul, service: ConsulService, context: Context): Task {
  const { clock, log, random } = context;
  const send = (path: string, body: object, signal: AbortSignal): Promise<unknown> =>
    askConsul(consul, `service/${path}`, body, clock, signal);
  const definition = {
    ID: service.id,
    Name: service.name,
    Tags: service.tags,
    Address: service.address,
    Port: service.port,
    Meta: { version: VERSION },
    Check: { Name: 'Ready', HTTP: service.checkURL, Interval: '5s', Timeout: '4s' },
  };

  return async (signal) => {
    for (let failures = 0; !signal.aborted; ) {
      try {
        await send('register', definition, signal);
        failures = 0;
      } catch (error) {
        const level = failures++ === 0 ? 'warn' : 'debug';
        if (!signal.aborted) log[level]({ error: messageOf(error) }, 'cannot register with Consul; retrying');
      }
      await sleep(clock, failures ? backoff(failures, random) : REFRESH_MS, signal).catch(() => {});
    }
    await send(`deregister/${encodeURIComponent(service.id)}`, {}, new AbortController().signal).catch(
      (error: unknown) => log.warn({ error: messageOf(error) }, 'cannot deregister from Consul'),
    );
  };
}

/** A PUT of the body, or else a GET. */
export function askConsul(
  { url, token, ca }: Consul,
  path: string,
  body: object | undefined,
  clock: Clock,
  parent: AbortSignal,
): Promise<string> {
  return withTimeout(clock, REQUEST_TIMEOUT_MS, parent, async (signal) => {
    const headers: Record<string, string> = token === undefined ? {} : { 'x-consul-token': token };
    const options = { headers, ca, ...(body && ({ method: 'PUT', body: JSON.stringify(body) } as const)) };
    const response = await request(below(url, `v1/agent/${path}`), options, signal);
    const reply = await text(response);
    if (response.statusCode !== 200) throw new Error(`Consul answered ${response.statusCode}: ${reply.slice(0, 200)}`);
    return reply;
  });
}
