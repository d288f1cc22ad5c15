import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';

export interface Reply {
  status: number;
  headers: IncomingMessage['headers'];
  text: string;
  // biome-ignore lint/suspicious/noExplicitAny: tests look into replies of every shape
  json: any;
}

/** One request on a connection of its own. Unlike fetch, it sends any header and reaches Unix sockets. */
export async function call(url: string, options: RequestOptions & { body?: unknown } = {}): Promise<Reply> {
  const { body, ...rest } = options;
  const headers = { ...(body !== undefined && { 'content-type': 'application/json' }), ...options.headers };
  const request = (url.startsWith('https') ? httpsRequest : httpRequest)(url, { agent: false, ...rest, headers });
  request.end(typeof body === 'string' ? body : JSON.stringify(body));
  const [response] = await once(request, 'response');
  const reply = await text(response);
  const json = response.headers['content-type'] === 'application/json' ? JSON.parse(reply) : undefined;
  return { status: response.statusCode, headers: response.headers, text: reply, json };
}
