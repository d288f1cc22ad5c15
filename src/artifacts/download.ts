import { createHash } from 'node:crypto';
import { open } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { dirname } from 'node:path';
import { rootCertificates } from 'node:tls';
import { isRecord } from '../crd/json.ts';
import { proxyFor } from '../net/proxy.ts';
import { request } from '../net/request.ts';
import type { Clock } from '../runtime/clock.ts';
import { scoped } from '../runtime/wait.ts';
import { BadArtifact, type Download } from './artifact-cache.ts';
import { ARTIFACT_LIMITS, allowance } from './limits.ts';

export interface Network {
  readonly clock: Clock;
  /** PEM text of authorities to trust beside the public ones. */
  readonly ca: () => Promise<string | undefined>;
  /** For the proxy. */
  readonly env: NodeJS.ProcessEnv;
}

const REDIRECTS = [301, 302, 303, 307, 308];
/** The client errors that pass by themselves. */
const PASSING = [407, 408, 425, 429];

/** Streams it into a new file, and throws unless that has the right hash. */
export function download(wanted: Download, path: string, network: Network, parent: AbortSignal): Promise<void> {
  return scoped(parent, async (signal, abort) => {
    const { silenceMs } = ARTIFACT_LIMITS;
    let cancel = (): void => {};
    const heard = (): void => {
      cancel();
      cancel = network.clock.after(silenceMs, () =>
        abort(new Error(`the server was silent for ${silenceMs / 1000} s`)),
      );
    };
    heard();
    try {
      const found = await save(await follow(wanted, network, signal), path, heard);
      if (found !== wanted.sha256.toLowerCase())
        throw new BadArtifact(`its SHA-256 is ${found}, not ${wanted.sha256.toLowerCase()}`);
    } catch (error) {
      signal.throwIfAborted();
      throw isRecord(error) && error.code === 'ECONNRESET' ? new Error('the connection was cut') : error;
    } finally {
      cancel();
    }
  });
}

async function follow(wanted: Download, network: Network, signal: AbortSignal): Promise<IncomingMessage> {
  const first = new URL(wanted.url);
  const own = await network.ca();
  // Naming any authority puts aside those of Node, and of NODE_EXTRA_CA_CERTS.
  const ca = own === undefined ? undefined : [own, ...rootCertificates];
  for (let url = first, count = 0; count <= ARTIFACT_LIMITS.redirects; count++) {
    const headers = { 'accept-encoding': 'identity', ...(url.origin === first.origin && wanted.headers) };
    const response = await request(url, { headers, ca, proxy: proxyFor(url, '', network.env) }, signal);
    const {
      statusCode = 0,
      headers: { location },
    } = response;
    if (statusCode === 200) return response;
    response.destroy();
    if (!REDIRECTS.includes(statusCode) || !location) {
      const lasting = statusCode < 500 && !PASSING.includes(statusCode);
      throw new (lasting ? BadArtifact : Error)(`${url.host} answered ${statusCode}`);
    }
    const next = URL.canParse(location, url.href) ? new URL(location, url) : undefined;
    if (!next || !/^https?:$/.test(next.protocol)) throw new BadArtifact(`${url.host} redirects to no HTTP address`);
    url = next;
  }
  throw new BadArtifact(`it redirects more than ${ARTIFACT_LIMITS.redirects} times`);
}

/** Returns the SHA-256. */
async function save(response: IncomingMessage, path: string, heard: () => void): Promise<string> {
  const allow = await allowance(dirname(path), 'the download');
  allow(Number(response.headers['content-length'] ?? 0));
  const hash = createHash('sha256');
  const file = await open(path, 'wx', 0o600);
  try {
    let size = 0;
    for await (const chunk of response) {
      heard();
      size += chunk.length;
      allow(size);
      hash.update(chunk);
      await file.appendFile(chunk);
    }
  } finally {
    await file.close();
  }
  return hash.digest('hex');
}
