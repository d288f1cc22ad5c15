/** Lists of where another Unit's instances serve. */
import { isIP } from 'node:net';
import { ENDPOINTS } from './annotations.ts';
import { tryParseJson } from './json.ts';
import { LIMITS } from './limits.ts';
import { fileName } from './names.ts';
import { portName, portNumber } from './port.ts';
import type { Resource } from './resource.ts';
import { z } from './zod.ts';

export const DEFAULT_SHUTDOWN_DELAY_SECONDS = 5;

// Strict even in the store: a setting from a newer version must be refused, never dropped.
const endpointsFile = z.strictObject({
  unit: z.string().min(1).max(LIMITS.nameLength).describe("A Unit's name, its systemd name, or one instance's."),
  port: portName.describe("A name from that Unit's `ports`."),
  line: z
    .string()
    .min(1)
    .max(1024)
    .optional()
    .describe('What to write for each serving instance. Default `{address}:{port}`.'),
});
export type EndpointsFile = z.infer<typeof endpointsFile>;

export const endpointsFiles = z.record(fileName, endpointsFile);
export type EndpointsFiles = z.infer<typeof endpointsFiles>;

/** What a list is of. */
export function listKey({ unit, port }: Pick<EndpointsFile, 'unit' | 'port'>): string {
  return `${unit}/${port}`;
}

const HOST_NAME = /^[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}$/;

/** An IP address or a host name. It holds nothing that means more to a configuration file or a shell. */
export function isAddress(text: string): boolean {
  return HOST_NAME.test(text) || (isIP(text) === 6 && !text.includes('%'));
}

/** By `listKey`. Nobody signs these, so they can hold addresses and ports and nothing else. */
export const endpointLists = z.record(
  z.string(),
  z.array(z.tuple([z.string().refine(isAddress), portNumber])).max(LIMITS.endpoints),
);
export type EndpointLists = z.infer<typeof endpointLists>;

/** Undefined if the leader has written none, or they cannot be trusted. */
export function endpointListsOf({ metadata }: Resource): EndpointLists | undefined {
  const text = metadata.annotations?.[ENDPOINTS];
  return text === undefined ? undefined : endpointLists.safeParse(tryParseJson(text)).data;
}
