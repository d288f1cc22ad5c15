import { z } from '../../../crd/zod.ts';
import type { ParsedWorkload } from '../../../unit/workload.ts';

const ending = z.object({
  /** `NotStarted`: systemd never ran the unit, so trying again repeats nothing. */
  kind: z.enum(['Succeeded', 'Skipped', 'Exited', 'Failed', 'Interrupted', 'NotStarted']),
  message: z.string(),
  result: z.string().optional(),
  exitStatus: z.int().optional(),
});
export type Ending = z.infer<typeof ending>;

const common = z.object({
  bootID: z.string(),
  /** What the process runs, or is about to. */
  revision: z.string(),
  digest: z.string(),
  restart: z.string().optional(),
  /** Whether the agent wants it to run, as opposed to leaving that to a trigger. */
  launched: z.boolean(),
  invocation: z.string(),
  failures: z.int(),
  /** Starts in quick succession, and the uptime at the last start or ending. They pace the next start. */
  attempts: z.int(),
  at: z.number(),
});

/**
 * Hosts hold this JSON, so its field names and phases are frozen.
 *
 * - `claimed`: a job that may start once the store holds its record.
 * - `requested`: noted before systemd is asked. The start has happened once the invocation differs.
 * - `stopped`: by someone else.
 */
export const runSchema = z.union([
  // Format 1 may hold a stray ending in these phases. It is dropped on reading.
  common.extend({
    phase: z.enum(['idle', 'claimed', 'running']),
    ending: z.preprocess(() => undefined, z.undefined()).optional(),
  }),
  common.extend({ phase: z.literal('ended'), ending }),
  // Here the ending is that of the attempt before.
  common.extend({ phase: z.enum(['requested', 'stopped']), ending: ending.optional() }),
]);
export type Run = z.infer<typeof runSchema>;

export function idleRun(workload: ParsedWorkload, restart: string | undefined, bootID: string): Run {
  const { revisionName: revision, digest } = workload;
  return {
    bootID,
    revision,
    digest,
    restart,
    launched: false,
    phase: 'idle',
    invocation: '',
    failures: 0,
    attempts: 0,
    at: 0,
  };
}

export function running(run: Run): Run {
  return { ...run, phase: 'running', ending: undefined };
}

export function claimed(run: Run): Run {
  return { ...run, launched: true, phase: 'claimed', ending: undefined };
}

export function ended(run: Run, ending: Ending, uptime: number, failures = 0): Run {
  return { ...run, phase: 'ended', ending, at: uptime, failures: run.failures + failures };
}
