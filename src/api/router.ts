import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { messageOf } from '../crd/errors.ts';
import type { Logger } from '../runtime/context.ts';
import { Unauthenticated } from '../store/http/protocol.ts';
import { isStoreError, lostRace } from '../store/store.ts';
import { UnitError } from '../unit/error.ts';
import type { Guard } from './access.ts';
import { audit } from './caller.ts';
import { HttpError, type Routes, sendJson } from './http.ts';
import { routeRefusal } from './objects/confinement.ts';

const HEADERS = {
  'cache-control': 'no-store',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cross-origin-resource-policy': 'same-origin',
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
};

const CLIENT_LEFT = new Error('the client went away');

export function router(routes: Routes, guard: Guard, log: Logger): RequestListener {
  const dispatch = async (request: IncomingMessage, response: ServerResponse, signal: AbortSignal): Promise<void> => {
    const { method = '', url = '' } = request;
    const [path = '', search] = url.split(/\?(.*)/s);
    const parent = path.slice(0, path.lastIndexOf('/') + 1);
    const route = parent === '' ? undefined : (routes[path] ?? routes[`${parent}*`]);
    const { caller, onRevoked } = await guard(request, route?.audience, signal);
    signal.throwIfAborted();
    if (!route) throw new HttpError(404, '');
    const handler = route.methods[method];
    const allow = Object.keys(route.methods).join(', ');
    if (!handler) throw new HttpError(405, `only ${allow} supported against this resource`, { allow });
    const writes = method !== 'GET';
    const release = onRevoked?.(() => response.destroy());
    response.once('close', () => {
      release?.();
      if (writes) audit(log, caller, method, path, response.writableEnded ? String(response.statusCode) : 'unknown');
    });
    const refusal = routeRefusal(caller, writes);
    if (refusal) throw new HttpError(403, `${caller.name} may not ${method} this: ${refusal}`);
    const name = decodeName(path.slice(parent.length));
    await handler({ request, response, query: new URLSearchParams(search), name, caller, signal });
  };

  return (request, response) => {
    const left = new AbortController();
    response.once('close', () => left.abort(CLIENT_LEFT));
    for (const [name, value] of Object.entries(HEADERS)) response.setHeader(name, value);
    dispatch(request, response, left.signal).catch((error: unknown) => {
      if (left.signal.aborted || response.headersSent) return void response.destroy();
      const [code, message] = [statusOf(error), messageOf(error)];
      const fields = { method: request.method, client: request.socket.remoteAddress, code, error: message };
      log[code >= 500 ? 'warn' : 'debug'](fields, 'a request failed');
      for (const [name, value] of Object.entries(error instanceof HttpError ? error.headers : {})) {
        response.setHeader(name, value);
      }
      if (code === 401) response.setHeader('www-authenticate', 'Bearer');
      sendJson(response, { error: { code, message } }, code);
    });
  };
}

function decodeName(encoded: string): string {
  try {
    return decodeURIComponent(encoded);
  } catch {
    throw new HttpError(400, 'the path holds a broken percent escape');
  }
}

export function statusOf(error: unknown): number {
  if (error instanceof HttpError) return error.status;
  if (error instanceof UnitError || isStoreError(error, 'Invalid')) return 400;
  if (error instanceof Unauthenticated) return 401;
  if (lostRace(error)) return 409;
  return isStoreError(error) ? 503 : 500;
}
