/** Carries the gateway's calls over HTTP/2. */
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerHttp2Session, type ServerHttp2Stream } from 'node:http2';
import type { TLSSocket } from 'node:tls';
import { messageOf } from '../../crd/errors.ts';
import type { Logger } from '../../runtime/context.ts';
import {
  call,
  type Failure,
  type Frame,
  SESSION_MEGABYTES,
  STORE_PATH,
  Unauthenticated,
} from '../../store/http/protocol.ts';
import { isStoreError } from '../../store/store.ts';
import type { Guard } from '../access.ts';
import { HTTP_LIMITS, HttpError, readJson } from '../http.ts';
import { statusOf } from '../router.ts';
import type { Gateway } from './gateway.ts';

const MAX_CALLS_AT_ONCE = 256;

/** A connection with no call is closed after this long, and a silent one is probed. */
const IDLE_MS = 60_000;

const CLIENT_LEFT = new Error('the client went away');

/** Returns the function that takes over a connection whose client has asked for HTTP/2. */
export function http2Route(gateway: Gateway, guard: Guard, log: Logger): (socket: TLSSocket) => void {
  const serve = async (socket: TLSSocket, stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> => {
    const ended = new AbortController();
    const { signal } = ended;
    stream.on('error', () => {}).once('close', () => ended.abort(CLIENT_LEFT));
    const begin = (status: number): void => {
      if (!stream.headersSent) stream.respond({ ':status': status, 'content-type': 'application/jsonl' });
    };
    const finish = (status: number, last: Frame): void => {
      if (stream.destroyed || stream.closed) return;
      begin(status);
      stream.end(lineOf(last));
    };
    try {
      const request = { headers: { ...headers, host: headers[':authority'] }, socket };
      const admission = await guard(request, 'programs', signal);
      const { ':method': method, ':path': path } = headers;
      if (method !== 'POST' || path !== STORE_PATH)
        throw new HttpError(404, `only POST ${STORE_PATH} is served over HTTP/2`);
      const slow = setTimeout(() => stream.destroy(), HTTP_LIMITS.requestMs);
      const body = stream.iterator({ destroyOnReturn: false });
      const asked = await readJson(body, call).finally(() => clearTimeout(slow));
      for await (const value of gateway.answer(admission, asked, signal)) {
        signal.throwIfAborted();
        begin(200);
        if (!stream.write(lineOf({ value }))) await once(stream, 'drain', { signal });
      }
      finish(200, { done: true });
    } catch (thrown) {
      const error: unknown = signal.aborted ? signal.reason : thrown;
      const status = isStoreError(error, 'Denied') && !(error instanceof Unauthenticated) ? 403 : statusOf(error);
      if (status === 500 && error !== CLIENT_LEFT) log.warn({ error: messageOf(error) }, 'a call failed');
      finish(status, { error: { code: codeOf(error, status), message: messageOf(error) } });
    }
  };

  return (socket) => {
    const server = createServer({
      maxSessionMemory: SESSION_MEGABYTES,
      settings: { maxConcurrentStreams: MAX_CALLS_AT_ONCE, maxHeaderListSize: HTTP_LIMITS.headerBytes },
    });
    server.on('session', closeWhenIdle).on('stream', (stream, headers) => void serve(socket, stream, headers));
    server.emit('connection', socket.setKeepAlive(true, IDLE_MS));
  };
}

function closeWhenIdle(session: ServerHttp2Session): void {
  let open = 0;
  const idle = setTimeout(() => open === 0 && session.destroy(), IDLE_MS).unref();
  session.once('close', () => clearTimeout(idle));
  session.on('stream', (stream) => {
    open++;
    stream.once('close', () => --open === 0 && idle.refresh());
  });
}

function lineOf(frame: Frame): string {
  return `${JSON.stringify(frame)}\n`;
}

function codeOf(error: unknown, status: number): Failure['code'] {
  if (status === 401) return 'Unauthenticated';
  if (isStoreError(error)) return error.code;
  return status === 403 ? 'Denied' : status < 500 ? 'Invalid' : 'Unavailable';
}
