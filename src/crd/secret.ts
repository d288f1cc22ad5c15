/** Where a unit's secrets come from. No object in the store holds a value in the clear. */
import { canonicalJson, sha256 } from './json.ts';
import { LIMITS } from './limits.ts';
import { fileName } from './names.ts';
import { z } from './zod.ts';

const path = z
  .string()
  .min(1)
  .max(1024)
  .regex(/^[ -~]+$/, 'may hold only printable ASCII');
const key = z.string().min(1).max(LIMITS.nameLength);

// Strict even in the store: a source from a newer version must be refused, never dropped.
const secret = z.strictObject({
  age: z
    .string()
    .max(LIMITS.unitBytes)
    .regex(
      /^[ \t\r\n]*-----BEGIN AGE ENCRYPTED FILE-----[A-Za-z0-9+/= \t\r\n]+-----END AGE ENCRYPTED FILE-----[ \t\r\n]*$/,
      'must be what `age --armor` prints, from its BEGIN line to its END line',
    )
    .optional()
    .describe("The value, encrypted with `age --armor` to the servers' `--age-identity`."),
  vault: z
    .strictObject({
      path: path.describe('As `vault kv get` takes it, such as `secret/app`. Its first part is the mount.'),
      key: key.describe('The field.'),
      mount: path.optional().describe('For a mount with a "/" in it. `path` then starts below the mount.'),
    })
    .optional()
    .describe("A field of the latest version in Vault's KV v2 engine."),
  kubernetes: z
    .strictObject({
      name: z
        .string()
        .max(253)
        .regex(/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/, "must be a Secret's name, without a namespace")
        .describe("The Secret's name."),
      key: key.describe('The key in its data.'),
    })
    .optional()
    .describe("A key of a Secret in Flotilla's namespace."),
  env: z
    .string()
    .max(LIMITS.nameLength)
    .regex(/^[A-Za-z_][A-Za-z0-9_]*$/, "must be a variable's name, such as DB_PASSWORD")
    .optional()
    .describe('Also put it into this variable, without a final line break. The value must be text.'),
});
export type Secret = z.infer<typeof secret>;

export const secrets = z.record(fileName, secret);
export type Secrets = z.infer<typeof secrets>;

const keys = new WeakMap<Secrets, string>();

/** Names a set of references. Revisions with the same one can use the same values. */
export function secretsKey(declared: Secrets): string {
  const known = keys.get(declared) ?? sha256(canonicalJson(declared)).slice(0, 16);
  keys.set(declared, known);
  return known;
}

/** Made of the sources' version numbers. A digest of the values would let a weak password be guessed. */
export function secretsVersion(declared: Secrets, versions: readonly string[]): string {
  return `${secretsKey(declared)}.${sha256(JSON.stringify(versions)).slice(0, 16)}`;
}

export function isVersionOf(version: string | undefined, declared: Secrets): boolean {
  return version?.startsWith(`${secretsKey(declared)}.`) === true;
}

/** A version that is not known changes nothing. */
export function isRotation(from: string | undefined, to: string | undefined): boolean {
  return from !== undefined && to !== undefined && from !== to;
}
