/** What is said on the port where an agent's pod serves journals: JSON, one value a line. A query in, replies out. */
import { z } from './zod.ts';

/** Its name in the pod's spec. */
export const LOG_PORT = 'logs';

/** While there is nothing to say, an empty batch comes this often. It keeps proxies from closing the connection. */
export const LOG_HEARTBEAT_MS = 10_000;

export const logReply = z.union([
  z.object({ lines: z.array(z.string()) }),
  /** `closed`: this agent serves no journal here, so the reader may try another way. */
  z.object({ error: z.string(), closed: z.boolean().optional() }),
  z.object({ end: z.literal(true) }),
]);
export type LogReply = z.infer<typeof logReply>;
