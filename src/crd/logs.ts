/** A request for one instance's journal. It goes from a person to an agent, and never through the store. */
import { z } from './zod.ts';

export const logQuery = z.strictObject({
  /** The instance, as in its Assignment's `spec.unitName`. */
  unitName: z.string().min(1).max(1024),
  /** How many past lines at most. Without it, all of them. */
  lines: z.int().min(0).optional(),
  /** In seconds since 1970. */
  since: z.int().min(0).optional(),
  follow: z.boolean().optional(),
});
export type LogQuery = z.infer<typeof logQuery>;

/** A host's side: lines in batches, read no faster than they are taken. Throws for a unit that is not Flotilla's. */
export type Journal = (query: LogQuery, signal: AbortSignal) => AsyncIterable<readonly string[]>;
