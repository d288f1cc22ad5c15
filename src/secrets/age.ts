/** age: as a source of secrets, and to seal them for a machine. The library is loaded only by those who need it. */
import { messageOf } from '../crd/errors.ts';
import { sha256, tryParseJson } from '../crd/json.ts';
import { z } from '../crd/zod.ts';
import { NoSuchSecret, type Read, type Values } from './source.ts';

const library = (): Promise<typeof import('age-encryption')> => import('age-encryption');

/** The keys in a file as `age-keygen` writes it. Throws, without quoting the file, if it holds anything else. */
export function identitiesIn(text: string): string[] {
  const lines = text.split('\n').map((line) => line.trim());
  const stray = lines.findIndex((line) => !/^(#.*|AGE-SECRET-KEY-[-A-Z0-9]+|Public key: age1\w+|)$/.test(line));
  if (stray >= 0)
    throw new Error(`line ${stray + 1} is no key from age-keygen; SSH keys and plugins are not supported`);
  const keys = lines.filter((line) => line.startsWith('AGE-'));
  if (keys.length === 0) throw new Error('it holds no key from age-keygen');
  return keys;
}

async function decrypt(identities: readonly string[], file: Uint8Array): Promise<Uint8Array> {
  const decrypter = new (await library()).Decrypter();
  for (const [index, identity] of identities.entries()) {
    try {
      decrypter.addIdentity(identity);
    } catch {
      // The library's message quotes the key.
      throw new Error(`key ${index + 1} of the identity file is damaged`);
    }
  }
  return decrypter.decrypt(file);
}

/** `identities` is asked at each read, so a key that is added needs no restart. */
export function ageSource(identities: () => Promise<readonly string[]>): Read<string> {
  return async (armored) => {
    const keys = await identities();
    // YAML may have folded or indented the lines, which the library's own reader refuses.
    const file = Buffer.from(armored.replace(/-----[A-Z ]+-----/g, ''), 'base64');
    const value = await decrypt(keys, file).catch((error: unknown) => {
      const mismatch = messageOf(error).includes('no identity matched');
      throw new NoSuchSecret(
        mismatch ? "it is not encrypted to the server's --age-identity" : `it cannot be decrypted: ${messageOf(error)}`,
      );
    });
    return { version: sha256(armored), values: new Map([['', value]]) };
  };
}

export async function newIdentity(): Promise<{ identity: string; recipient: string }> {
  const { generateX25519Identity, identityToRecipient } = await library();
  const identity = await generateX25519Identity();
  return { identity, recipient: await identityToRecipient(identity) };
}

const pairs = z.array(z.tuple([z.string(), z.string()]));

export async function seal(recipient: string, values: Values): Promise<string> {
  const encrypter = new (await library()).Encrypter();
  encrypter.addRecipient(recipient);
  const text = JSON.stringify([...values].map(([name, value]) => [name, Buffer.from(value).toString('base64')]));
  return Buffer.from(await encrypter.encrypt(text)).toString('base64');
}

export async function unseal(identities: readonly string[], sealed: string): Promise<Values> {
  const text = new TextDecoder().decode(await decrypt(identities, Buffer.from(sealed, 'base64')));
  const { data } = pairs.safeParse(tryParseJson(text));
  if (!data) throw new Error('what was sealed is no list of secrets');
  return new Map(data.map(([name, value]) => [name, Buffer.from(value, 'base64')]));
}
