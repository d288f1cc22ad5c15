import { ports } from '../../../crd/port.ts';
import { probing } from '../../../crd/probe.ts';
import { runRecord, runRequest } from '../../../crd/runs.ts';
import { z } from '../../../crd/zod.ts';

const cause = z.object({ message: z.string(), result: z.string().optional(), exitStatus: z.int().optional() });
export type Cause = z.infer<typeof cause>;

/** What the probes have found about one invocation. It is kept, so that an agent that restarts fails no probe. */
const probed = z.object({
  invocation: z.string(),
  /** The uptime at which it was first seen active. */
  since: z.number(),
  /** `unknown` until the readiness probe has first passed. */
  readiness: z.enum(['unknown', 'passing', 'failing']),
  /** The cause of the last failure that counts against readiness. */
  unready: z.string().optional(),
  /** The same for liveness, once it has reached its threshold. */
  unresponsive: z.string().optional(),
  /** Why each probe cannot run. */
  trouble: z.object({ readinessProbe: z.string().optional(), livenessProbe: z.string().optional() }).optional(),
});
export type Probed = z.infer<typeof probed>;

/** How a unit has fared on this host. Times are uptimes. */
export const vitalsSchema = z.object({
  /** The run that the counts are of. */
  of: z.string(),
  /** The probes of the revision that runs, which is not the one on disk while another is staged. */
  probing: probing.optional(),
  /** The same for its ports. */
  ports: ports.optional(),
  probed: probed.optional(),
  restarts: z.int(),
  /** systemd's own count of restarts, and the last end of a run, as far as they are taken in. */
  seenRestarts: z.int(),
  seenEnd: z.string().optional(),
  /** The last of those ends that had an invocation. A new connection tells of it again. */
  seenRun: z.string().optional(),
  /** Failures that a restart followed, none of them long after the one before. */
  crashes: z
    .object({ count: z.int(), at: z.number(), gapMs: z.number(), cause, recent: z.boolean(), waiting: z.boolean() })
    .optional(),
  /** It was placed here and has never been active. */
  untried: z.boolean(),
  /** The run digest and restart request with which it was last active. */
  activeAs: z.string().optional(),
  stopping: z.object({ since: z.number(), slow: z.boolean() }).optional(),
  lastRun: runRecord.optional(),
  lastSuccessTime: z.string().optional(),
  /** `asked`: systemd has been asked for the run, and the next end is the answer. */
  request: runRequest.extend({ asked: z.boolean().optional() }).optional(),
});
export type Vitals = z.infer<typeof vitalsSchema>;

/** So many crashes in a row are a loop. */
const LOOP = 3;

export function isLooping({ crashes }: Vitals): boolean {
  return crashes !== undefined && crashes.count >= LOOP && crashes.recent;
}

/** Whether an active unit does its job. */
export function isWell(vitals: Vitals): boolean {
  const { probing, probed } = vitals;
  return !isLooping(vitals) && !probed?.unresponsive && (!probing?.readinessProbe || probed?.readiness === 'passing');
}
