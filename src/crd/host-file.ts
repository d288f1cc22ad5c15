import { LIMITS } from './limits.ts';
import { z } from './zod.ts';

const account = z.union([
  z
    .int()
    .min(0)
    .max(2 ** 32 - 2),
  z
    .string()
    .max(64)
    .regex(/^[A-Za-z0-9_][A-Za-z0-9_.@-]*\$?$/, 'must be a name or a number'),
]);

const hostFile = z.object({
  content: z.string().max(LIMITS.unitBytes).describe("The file's text. It reaches the host unchanged."),
  mode: z
    .string()
    .max(5)
    .regex(/^0?[0-7]{3,4}$/, 'must be octal, such as "0644"')
    .optional()
    .describe('Its permissions, in octal. Default "0644".'),
  owner: account.optional().describe('A user of the host, by name or number. Default root.'),
  group: account.optional().describe('A group of the host, by name or number. Default root.'),
  replace: z.boolean().optional().describe('Take over a file that is there. It is kept, and put back afterwards.'),
});
export type HostFile = z.infer<typeof hostFile>;

/** By absolute path. */
export const hostFiles = z.record(z.string().max(LIMITS.pathLength), hostFile);
export type HostFiles = z.infer<typeof hostFiles>;
