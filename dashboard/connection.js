/** @import { UnitDetails, Update } from '../src/api/dashboard/views.ts' */

/** The server sends something every ten seconds. */
const SILENCE_MS = 30_000;

export class Refused extends Error {}

/**
 * The token lives in this tab's storage and travels in a header. A cookie would go along with other pages' requests.
 * @param {string} token
 */
export function signIn(token) {
  sessionStorage.setItem('token', token);
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 */
async function get(path, signal) {
  const token = sessionStorage.getItem('token');
  // Only printable ASCII may be in a header; whatever else was typed is a wrong token like any other.
  const headers = token ? { authorization: `Bearer ${token.replace(/[^!-~]/g, '?')}` } : undefined;
  const response = await fetch(`dashboard/${path}`, { headers, signal });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: { message: response.statusText } }));
  throw response.status === 401 ? new Refused(error.message) : new Error(error.message);
}

/**
 * @param {string} name
 * @returns {Promise<UnitDetails>}
 */
export async function fetchDetails(name) {
  return (await get(`units/${encodeURIComponent(name)}`, AbortSignal.timeout(SILENCE_MS))).json();
}

/**
 * Reads server-sent events until the connection ends. EventSource is of no use here, because it cannot send a token.
 * @returns {AsyncGenerator<Update>}
 */
export async function* updates() {
  const silence = new AbortController();
  const expectMore = () => setTimeout(() => silence.abort(new Error('the server is silent')), SILENCE_MS);
  let timer = expectMore();
  try {
    const reader = (await get('events', silence.signal)).body?.pipeThrough(new TextDecoderStream()).getReader();
    let line = '';
    for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
      clearTimeout(timer);
      timer = expectMore();
      const [rest, ...starts] = chunk.value.split('\n');
      line += rest;
      for (const start of starts) {
        if (line.startsWith('data: ')) yield JSON.parse(line.slice('data: '.length));
        line = start;
      }
    }
  } finally {
    clearTimeout(timer);
    silence.abort();
  }
}
