import { probeFields } from './probe.ts';
import type { z } from './zod.ts';

/**
 * The Workload's fields beyond those of store format 1, as optional schemas. A field that is listed here is part of a
 * Unit's spec and of its Revision. Once a Unit uses it, it is also in the revision's name, the run digest, the
 * signature and the host's record, and only programs that report it as a feature handle that Unit.
 */
export const EXTENSIONS = { ...probeFields } satisfies z.ZodRawShape;
