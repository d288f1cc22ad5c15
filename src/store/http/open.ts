import { withoutCredentials } from '../../crd/credentials.ts';
import type { Backend } from '../backend.ts';
import { HttpStore } from './http-store.ts';
import { type ClientTls, Http2Link } from './http2-link.ts';
import { logSource, serveLogs } from './logs.ts';
import { actAsMachine } from './membership.ts';
import type { ServerLink } from './server-link.ts';
import { Servers, type Timers } from './servers.ts';

/** A second more than a server gives etcd or SQLite, so that its account of the trouble arrives. */
const DEFAULT_TIMEOUT_MS = 5000;

export interface HttpSettings {
  readonly url: string;
  readonly tls: ClientTls;
  /** Asked again before each attempt to join, so that a new token needs no restart. */
  readonly readToken: () => Promise<string | undefined>;
  readonly timers: Timers;
  readonly timeoutMs: number | undefined;
}

/** Dials nothing. */
export function openHttp(settings: HttpSettings): Promise<Backend> {
  const { timeoutMs = DEFAULT_TIMEOUT_MS } = settings;
  const urls = serverUrls(settings.url);
  // With another server to try, half the time is left for that one.
  const connectMs = Math.round(timeoutMs * (urls.length > 1 ? 0.4 : 0.9));
  const links = urls.map((url) => new Http2Link(url, settings.tls, connectMs));
  return backendOver(`https://${urls.map(({ host }) => host).join(',')}`, links, { ...settings, timeoutMs });
}

export async function backendOver(
  description: string,
  links: readonly ServerLink[],
  { readToken, timers, timeoutMs }: Pick<HttpSettings, 'readToken' | 'timers'> & { timeoutMs: number },
): Promise<Backend> {
  // A file that cannot be read fails at the first call. An agent that has joined makes none with it.
  const [given] = await Promise.allSettled([readToken()]);
  const token = (): string | undefined => {
    if (given.status === 'rejected') throw given.reason;
    return given.value;
  };
  const servers = new Servers(description, links, { token }, timers, timeoutMs);
  return {
    store: new HttpStore(description, servers),
    logs: logSource(servers),
    servers: {
      actAsMachine: (applicant) => actAsMachine(servers, readToken, applicant),
      serveLogs: (machine, journal) =>
        links.map((link) => (signal: AbortSignal) => serveLogs(link, servers, machine, journal, signal)),
    },
  };
}

export function serverUrls(text: string): URL[] {
  return text.split(',').map((part) => {
    const address = `https://${part.trim().replace(/^https:\/\//, '')}`;
    const url = URL.canParse(address) ? new URL(address) : undefined;
    if (url && url.href === `${url.origin}/`) return url;
    throw new Error(`must be https://HOST:PORT[,HOST:PORT], not ${JSON.stringify(withoutCredentials(text))}`);
  });
}
