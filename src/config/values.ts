/** Readers of settings' values. Each throws an Error that says what was expected. */
import { isIP } from 'node:net';
import type { Endpoint, TcpEndpoint } from '../api/endpoint.ts';
import { OBJECT_NAME } from '../crd/resource.ts';
import { quote } from '../unit/error.ts';
import { parseBoolean } from '../unit/syntax.ts';

/** Flags and variables give text. The file may also give a list or a map, always of text. */
export type RawValue = string | readonly string[] | ReadonlyMap<string, string>;

export function text(raw: RawValue): string {
  if (typeof raw !== 'string') throw new Error('must be one value, not a list or a map');
  return raw;
}

export function boolean(raw: RawValue): boolean {
  const value = parseBoolean(text(raw));
  if (value === undefined) throw new Error(`${quote(text(raw))} is neither true nor false`);
  return value;
}

export function count(raw: RawValue): number {
  if (!/^[1-9][0-9]{0,5}$/.test(text(raw))) throw new Error(`${quote(text(raw))} is not a whole number of 1 or more`);
  return Number(raw);
}

export function absolutePath(raw: RawValue): string {
  if (!text(raw).startsWith('/')) throw new Error(`${quote(text(raw))} is not an absolute path`);
  return text(raw);
}

export function oneOf<const Choice extends string>(...choices: Choice[]): (raw: RawValue) => Choice {
  return (raw) => {
    const choice = choices.find((each) => each === text(raw).toLowerCase());
    if (!choice) throw new Error(`${quote(text(raw))} is not one of ${choices.join(', ')}`);
    return choice;
  };
}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION_PART = /(\d+(?:\.\d+)?)(ms|s|m|h|d)/g;

/** `500ms`, `15s` or `1m30s`, at most a day. A bare number counts seconds. */
export function milliseconds(raw: RawValue): number {
  return duration(raw, 86_400_000, '24h, such as 15s');
}

/** The same, and up to ten years. */
export function lifetime(raw: RawValue): number {
  return duration(raw, 3650 * 86_400_000, '3650d, such as 12h or 90d');
}

function duration(raw: RawValue, maxMs: number, maxInWords: string): number {
  const written = text(raw).replace(/^[\d.]+$/, '$&s');
  const ms = sumOfParts(written);
  if (written.replace(DURATION_PART, '') !== '' || ms < 1 || ms > maxMs) {
    throw new Error(`${quote(text(raw))} is not a duration between 1ms and ${maxInWords}`);
  }
  return Math.round(ms);
}

/** The milliseconds in text such as `1h30m`. It checks nothing. */
export function sumOfParts(written: string): number {
  const parts = [...written.matchAll(DURATION_PART)];
  return parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}

export function wholeSeconds(raw: RawValue): number {
  const seconds = milliseconds(raw) / 1000;
  if (!Number.isInteger(seconds)) throw new Error(`${quote(text(raw))} is not a whole number of seconds`);
  return seconds;
}

function items(raw: RawValue): string[] {
  if (typeof raw !== 'string' && 'get' in raw) throw new Error('must be a list, not a map');
  return (typeof raw === 'string' ? raw.split(',') : raw).map((item) => item.trim()).filter(Boolean);
}

/** `a=1,b=2`, a list of such pairs, or a map. */
export function pairs(raw: RawValue): Record<string, string> {
  const entries = typeof raw !== 'string' && 'get' in raw ? [...raw] : items(raw).map(splitPair);
  const found = new Map<string, string>();
  for (const [key, value] of entries) {
    if (key === '' || value === '') throw new Error(`${quote(`${key}=${value}`)} needs both a key and a value`);
    if ((found.get(key) ?? value) !== value) throw new Error(`${quote(key)} is given two values`);
    found.set(key, value);
  }
  return Object.fromEntries(found);
}

function splitPair(pair: string): [string, string] {
  const [key, value, ...rest] = pair.split('=');
  if (key === undefined || value === undefined || rest.length > 0) {
    throw new Error(`${quote(pair)} is not key=value; separate pairs with commas`);
  }
  return [key.trim(), value.trim()];
}

export function machineName(raw: RawValue): string {
  const name = text(raw).toLowerCase();
  // Its Lease's name adds a prefix, and must itself stay within 253 characters.
  if (!OBJECT_NAME.test(name) || name.length > 240) {
    throw new Error(`${quote(name)} must be letters, digits, "-" and ".", and start and end with a letter or digit`);
  }
  return name;
}

export function isWildcard(host: string): boolean {
  // A resolver reads `0` and `0x0` as 0.0.0.0 too.
  return /^(0x)?[0.:]*$/i.test(host.replace(/^::ffff:/i, ''));
}

/** An IP address or a DNS name, and so never an option or a shell word. */
export function isHost(host: string): boolean {
  return (isIP(host) !== 0 && !host.includes('%')) || /^[a-z0-9][\w.-]{0,252}$/i.test(host);
}

export function advertisedHost(raw: RawValue): string {
  const host = text(raw).replace(/^\[(.*)\]$/, '$1');
  if (!isHost(host)) throw new Error(`${quote(host)} is not an IP address or a host name; leave out any port`);
  if (isWildcard(host)) throw new Error(`${quote(host)} is a wildcard, which other machines cannot reach`);
  return host;
}

/** `HOST:PORT`, `[IPV6]:PORT`, or `:PORT` for every address. */
export function tcpEndpoint(raw: RawValue): TcpEndpoint {
  const [, bracketed, plain, port] = /^(?:tcp:\/\/)?(?:\[([^\]]+)\]|([^:]*)):(\d{1,5})$/.exec(text(raw)) ?? [];
  const host = bracketed ?? plain ?? '';
  if (port === undefined || Number(port) > 65_535 || (host !== '' && !isHost(host))) {
    throw new Error(`${quote(text(raw))} is not HOST:PORT, [IPV6]:PORT or :PORT`);
  }
  return { type: 'tcp', host, port: Number(port) };
}

/** By its address, since a name may resolve to anything. */
export function loopbackEndpoint(raw: RawValue): TcpEndpoint {
  const endpoint = tcpEndpoint(raw);
  if (endpoint.host !== '::1' && !(isIP(endpoint.host) === 4 && endpoint.host.startsWith('127.'))) {
    throw new Error(`${quote(text(raw))} is not on loopback, as 127.0.0.1:PORT is`);
  }
  return endpoint;
}

export function endpoints(raw: RawValue): Endpoint[] {
  return items(raw).map((item) => {
    if (item === 'systemd') return { type: 'systemd' };
    const path = item.startsWith('/') ? item : /^unix:(?:\/\/)?(.+)$/.exec(item)?.[1];
    return path === undefined ? tcpEndpoint(item) : { type: 'unix', path };
  });
}

/** `HOST:PORT` is short for `http://HOST:PORT`. */
export function httpUrl(raw: RawValue): URL {
  const written = text(raw).includes('://') ? text(raw) : `http://${text(raw)}`;
  const url = URL.canParse(written) ? new URL(written) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new Error('must be http://HOST:PORT or https://HOST:PORT, without credentials');
  }
  return url;
}

/** A value, and where it was given, for messages. */
export interface Given {
  readonly raw: RawValue;
  readonly origin: string;
}

/** Looks a setting up by its key. */
export type Layer = (key: string) => Given | undefined;
