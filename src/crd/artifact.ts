/** Programs and archives that the agent downloads for a unit. */
import { fileName, headerName, headerValue } from './names.ts';
import { z } from './zod.ts';

const header = z.strictObject({
  name: headerName.describe("The header's name."),
  value: headerValue.optional().describe('Its value. Before a `secret` it is the first word, such as `Bearer`.'),
  secret: fileName.optional().describe('A name from `secrets`, whose value is sent.'),
});

// Strict even in the store: a setting from a newer version must be refused, never dropped.
const artifact = z.strictObject({
  url: z
    .string()
    .max(4096)
    .regex(/^https?:[/][/]/, 'must start with http:// or https://')
    .describe('Where to get it, over HTTP or HTTPS.'),
  sha256: z
    .string()
    .max(255)
    .regex(/^[0-9a-fA-F]{64}$/, 'must be the 64 hexadecimal digits that sha256sum prints')
    .describe('The SHA-256 of the download. Nothing else is used.'),
  unpack: z
    .boolean()
    .optional()
    .describe('It is a tar archive, plain or gzipped, and becomes a folder. Otherwise it is one executable file.'),
  headers: z.array(header).max(16).optional().describe("Sent to the URL's own server, and to no other."),
});
export type Artifact = z.infer<typeof artifact>;

export const artifacts = z.record(fileName, artifact);
export type Artifacts = z.infer<typeof artifacts>;

/** Its name in a host's cache. Frozen: hosts hold these. */
export function cacheName({ sha256, unpack }: Pick<Artifact, 'sha256' | 'unpack'>): string {
  return `${sha256.toLowerCase()}${unpack ? '.d' : ''}`;
}

export function cacheNames(declared: Artifacts = {}): string[] {
  return Object.values(declared).map(cacheName);
}
