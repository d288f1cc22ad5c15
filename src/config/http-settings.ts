import { messageOf } from '../crd/errors.ts';
import { parseToken, TOKEN_PREFIX } from '../crd/token.ts';
import { systemClock } from '../runtime/clock.ts';
import { type HttpSettings, serverUrls } from '../store/http/open.ts';
import { usageError } from './exit.ts';
import { readSecret } from './files.ts';
import { checkKeyPair, readPem } from './pem.ts';
import type { StoreSettings } from './store-settings.ts';
import { tokensOf } from './tokens.ts';

export async function httpSettings(url: string, settings: StoreSettings): Promise<HttpSettings> {
  const { token, tokenFile, caFile, certFile, keyFile, storeTimeoutMs: timeoutMs } = settings;
  try {
    serverUrls(url);
  } catch (error) {
    throw usageError(`--store ${messageOf(error)}`);
  }
  if (!certFile !== !keyFile) throw usageError('give both --cert-file and --key-file, or neither');
  const tls = {
    ca: caFile && (await readPem('--ca-file', caFile)),
    cert: certFile && (await readPem('--cert-file', certFile)),
    key: keyFile && (await readPem('--key-file', keyFile)),
  };
  checkKeyPair(tls, certFile, keyFile);
  const readToken = async (): Promise<string | undefined> => {
    const text = await readSecret('token', token, tokenFile);
    return text === undefined ? undefined : onlyToken(text, tokenFile ?? 'the token');
  };
  return { url, tls, readToken, timers: systemClock, timeoutMs };
}

function onlyToken(text: string, source: string): string {
  const [token, another] = tokensOf(text, source, 'flotilla token create');
  if (token === undefined || another !== undefined) throw usageError(`${source} must hold exactly one token`);
  if (token.startsWith(TOKEN_PREFIX) && !parseToken(token)) throw usageError(`${source}: the token is cut or garbled`);
  return token;
}
