import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { messageOf } from '../crd/errors.ts';
import type { Logger } from '../runtime/context.ts';
import { isStoreError, lostRace } from '../store/store.ts';
import { UnitError } from '../unit/error.ts';
import { HttpError, type Route, type Routes, sendJson } from './http.ts';

/** Throws an HttpError unless this request may use the route. */
export type Guard = (request: IncomingMessage, audience: Route['audience']) => void;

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
    const [path = '', search] = (request.url ?? '').split(/\?(.*)/s);
    const parent = path.slice(0, path.lastIndexOf('/') + 1);
    const route = parent === '' ? undefined : (routes[path] ?? routes[`${parent}*`]);
    guard(request, route?.audience);
    if (!route) throw new HttpError(404, '');
    const handler = route.methods[request.method ?? ''];
    const allow = Object.keys(route.methods).join(', ');
    if (!handler) throw new HttpError(405, `only ${allow} supported against this resource`, { allow });
    const name = decodeName(path.slice(parent.length));
    await handler({ request, response, query: new URLSearchParams(search), name, signal });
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

function statusOf(error: unknown): number {
  if (error instanceof HttpError) return error.status;
  if (error instanceof UnitError || isStoreError(error, 'Invalid')) return 400;
  if (lostRace(error)) return 409;
  return isStoreError(error) ? 503 : 500;
}
