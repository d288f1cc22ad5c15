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
  fingerprint: z.object({ fixed: z.string(), soft: z.string() }).optional(),
  restart: z.string().optional(),
  reload: z.string().optional(),
  secretsVersion: z.string().optional(),
  /** A digest of the endpoints that it has last been made to read. */
  endpoints: z.string().optional(),
  /** A reload that has not succeeded yet. While it is `asked`, systemd has the job. */
  reloading: z
    .object({ asked: z.boolean(), attempts: z.int(), at: z.number(), failure: z.string().optional() })
    .optional(),
  /** The last stop request, and the invocation that it ends, if one ran. */
  stop: z.object({ token: z.string(), invocation: z.string().optional() }).optional(),
  /** Whether the agent wants it to run, as opposed to leaving that to a trigger. */
  launched: z.boolean(),
  invocation: z.string(),
  failures: z.int(),
  /** Starts in quick succession, and the uptime at the last start or ending. They pace the next start. */
  attempts: z.int(),
  at: z.number(),
  startedAt: z.number().optional(),
  /** When its invocation was first seen, whoever began it. */
  seenAt: z.number().optional(),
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

export type Requests = Pick<Run, 'restart' | 'reload' | 'stop' | 'secretsVersion' | 'endpoints'>;

/** A run that has yet to begin answers the requests that were made before it. */
export function idleRun(workload: ParsedWorkload, requests: Requests, bootID: string): Run {
  const { restart, reload, stop, secretsVersion, endpoints } = requests;
  return {
    bootID,
    ...versionOf(workload),
    restart,
    reload,
    stop,
    secretsVersion,
    endpoints,
    launched: false,
    phase: 'idle',
    invocation: '',
    failures: 0,
    attempts: 0,
    at: 0,
  };
}

export function versionOf({
  revisionName,
  digest,
  fingerprint,
}: ParsedWorkload): Pick<Run, 'revision' | 'digest' | 'fingerprint'> {
  return { revision: revisionName, digest, fingerprint };
}

/** The cause takes the place of the digest, so the run differs from every revision. */
export function withUnknownVersion(run: Run, cause: 'edited by hand' | 'overtaken'): Run {
  return { ...run, digest: cause, fingerprint: undefined };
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
