/** Vault's KV v2 engine. */
import { text } from 'node:stream/consumers';
import { messageOf } from '../crd/errors.ts';
import { tryParseJson } from '../crd/json.ts';
import { z } from '../crd/zod.ts';
import { proxyFor } from '../net/proxy.ts';
import { below, request } from '../net/request.ts';
import { vaultParts } from '../unit/supplies.ts';
import { NoSuchSecret, type SecretSources } from './source.ts';

export interface Vault {
  readonly url: URL;
  /** Asked at each read, so that Vault Agent or a script can renew it. */
  readonly token: () => Promise<string>;
  /** PEM text. */
  readonly ca: string | undefined;
}

const found = z.object({
  data: z.object({
    data: z.record(z.string(), z.unknown()),
    metadata: z.object({ version: z.int(), created_time: z.string() }),
  }),
});
const deleted = z.object({ data: z.object({ metadata: z.object({ version: z.int() }) }) });
const refused = z.object({ errors: z.array(z.string()) });

export function vaultSource({ url, token, ca }: Vault): NonNullable<SecretSources['vault']> {
  return async (reference, signal) => {
    const [mount = '', ...path] = vaultParts(reference);
    const target = below(url, ['v1', ...mount.split('/'), 'data', ...path].map(encodeURIComponent).join('/'));
    const options = { headers: { 'x-vault-token': await token() }, ca, proxy: proxyFor(url, '', process.env) };
    const response = await request(target, options, signal).catch((error: unknown) => {
      throw new Error(`cannot reach Vault: ${messageOf(signal.reason ?? error)}`);
    });
    const body = tryParseJson(await text(response));
    const { data } = found.safeParse(body).data ?? {};
    if (response.statusCode !== 200 || !data) throw refusal(response.statusCode, body, path);
    const values = Object.entries(data.data).map(
      ([key, value]) =>
        [key, Buffer.from(typeof value === 'string' ? value : value === null ? '' : JSON.stringify(value))] as const,
    );
    // The numbers begin anew once a path has been destroyed.
    return { version: `${data.metadata.created_time}/${data.metadata.version}`, values: new Map(values) };
  };
}

/** A redirect is not followed: it would hand the token to whichever server it names. */
function refusal(status: number | undefined, body: unknown, [first]: readonly string[]): Error {
  const { errors } = refused.safeParse(body).data ?? {};
  if (status === 404 && deleted.safeParse(body).success)
    return new NoSuchSecret('its latest version in Vault is deleted');
  if (status === 404 && errors) {
    const hint = first === 'data' ? '; leave out "data/"' : errors.length > 0 ? ', nor a KV v2 engine there' : '';
    return new NoSuchSecret(`Vault has no such path${hint}`);
  }
  if (status === 403) return new Error('Vault refuses the token: it has expired, or may not read this path');
  if (status === 200) return new Error('the answer is not that of a KV v2 engine');
  return new Error(`Vault answered ${status}${errors?.[0] ? `: ${errors[0].slice(0, 200)}` : ''}`);
}
