import { once } from 'node:events';
import { type ClientHttp2Session, type ClientHttp2Stream, connect, constants } from 'node:http2';
import { isIP } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { messageOf } from '../../crd/errors.ts';
import { isRecord } from '../../crd/json.ts';
import { parseToken } from '../../crd/token.ts';
import { abortable } from '../abortable.ts';
import { jsonLines } from '../json-lines.ts';
import { isStoreError, StoreError } from '../store.ts';
import { type Call, errorOf, type Frame, frame, SESSION_MEGABYTES, STORE_PATH } from './protocol.ts';
import { NotSent, type ServerLink } from './server-link.ts';
import { distrust } from './trust.ts';

/** PEM texts. */
export interface ClientTls {
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
}

/** A connection that has said nothing for this long is pinged, and ended if it stays silent for as long again. */
const QUIET_MS = 5000;

const NO_STORE = 'it serves no store: is it a `flotilla server` of this version or later, with TLS?';

interface Connection {
  readonly authority: string | undefined;
  readonly session: Promise<ClientHttp2Session>;
  readonly end: (why: Error) => void;
}

/** One HTTP/2 connection to a server, which all calls share. It is made when needed, and again when it has ended. */
export class Http2Link implements ServerLink {
  readonly #url: URL;
  readonly #tls: ClientTls;
  readonly #connectMs: number;
  #connection: Connection | undefined;
  #heard = false;
  #closed = false;

  constructor(url: URL, tls: ClientTls, connectMs: number) {
    this.#url = url;
    this.#tls = tls;
    this.#connectMs = connectMs;
  }

  async *send(call: Call, token: string | undefined, signal: AbortSignal): AsyncGenerator<unknown> {
    const stream = await this.#request(call, token, signal);
    const cancel = (): void => stream.close(constants.NGHTTP2_CANCEL);
    // Closing alone would wait for a server that may be gone.
    const abort = (): void => void stream.destroy(signal.reason);
    signal.addEventListener('abort', abort);
    let last: Frame | undefined;
    try {
      signal.throwIfAborted();
      for await (const lines of jsonLines(stream)) {
        this.#heard = true;
        for (const line of lines) {
          last = frame.safeParse(line).data;
          if (!last) throw new Error(NO_STORE);
          if (!last.done && !last.error) yield last.value;
        }
      }
      if (last?.error) throw errorOf(last.error);
      if (!last?.done) throw new Error('the connection ended');
    } catch (error) {
      signal.throwIfAborted();
      throw isStoreError(error) ? error : new StoreError('Unavailable', this.#unavailable(error), { cause: error });
    } finally {
      signal.removeEventListener('abort', abort);
      if (!stream.closed) cancel();
    }
  }

  close(): void {
    this.#closed = true;
    this.#connection?.end(new Error('the store was closed'));
  }

  async #request(call: Call, token: string | undefined, signal: AbortSignal): Promise<ClientHttp2Stream> {
    try {
      signal.throwIfAborted();
      const session = await abortable(this.#connect(token && parseToken(token)?.authority).session, signal);
      const headers = { ':method': 'POST', ':path': STORE_PATH, authorization: token && `Bearer ${token}` };
      const stream = session.request(headers).on('error', () => {});
      stream.end(JSON.stringify(call));
      return stream;
    } catch (cause) {
      signal.throwIfAborted();
      throw new NotSent(this.#unavailable(cause), { cause });
    }
  }

  #connect(authority: string | undefined): Connection {
    if (this.#closed) throw new Error('the store was closed');
    if (this.#connection && this.#connection.authority === authority) return this.#connection;
    this.#connection?.end(new Error('the token has changed'));

    const host = this.#url.hostname.replace(/^\[|\]$/g, '');
    const address = { host, port: Number(this.#url.port || 443), servername: isIP(host) ? undefined : host };
    // `distrust` judges the certificate, and nothing is sent until it has.
    const socket = connectTls({ ...address, ...this.#tls, ALPNProtocols: ['h2'], rejectUnauthorized: false });
    const end = (why: Error): void => {
      if (this.#connection === connection) this.#connection = undefined;
      socket.destroy(why);
    };
    const late = setTimeout(() => end(new Error(`no connection within ${this.#connectMs} ms`)), this.#connectMs);
    const open = async (): Promise<ClientHttp2Session> => {
      await once(socket, 'secureConnect').finally(() => clearTimeout(late));
      const problem = distrust(socket, authority, new Date()) ?? (socket.alpnProtocol === 'h2' ? undefined : NO_STORE);
      if (problem) throw new Error(problem);
      const session = connect(this.#url, { createConnection: () => socket, maxSessionMemory: SESSION_MEGABYTES });
      const pulse = this.#keepChecking(session, end);
      session.on('error', end).on('goaway', () => end(new Error('it closed the connection')));
      return session.on('close', () => {
        clearInterval(pulse);
        end(new Error('the connection ended'));
      });
    };
    const connection = { authority, session: open(), end };
    socket.on('error', () => {});
    connection.session.catch(end);
    this.#connection = connection;
    return connection;
  }

  /** A watch on a dead connection would pass for one in which nothing changes. */
  #keepChecking(session: ClientHttp2Session, end: (why: Error) => void): NodeJS.Timeout {
    let pinged = false;
    return setInterval(() => {
      if (session.destroyed) return;
      const heard = this.#heard;
      this.#heard = false;
      if (!heard && pinged) return end(new Error('it fell silent'));
      pinged = !heard;
      if (pinged) {
        session.ping((error) => {
          this.#heard ||= !error;
        });
      }
    }, QUIET_MS).unref();
  }

  #unavailable(error: unknown): string {
    const code = isRecord(error) ? String(error.code) : '';
    const why = /^ERR_SSL_.*(PROTOCOL|VERSION|PACKET)/.test(code) ? NO_STORE : messageOf(error) || code;
    return `${this.#url.origin} is unavailable: ${why}`;
  }
}
