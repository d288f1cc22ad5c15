import { z } from '../../../crd/zod.ts';
import { isUp, type UnitState } from '../../../systemd/systemd.ts';

/** The last time that the agent asked systemd to stop or restart the unit. Times are uptimes. */
export const stoppingSchema = z.object({
  /** The boot and the Assignment's generation that it was asked for. */
  of: z.string(),
  invocation: z.string(),
  attempts: z.int(),
  firstAt: z.number(),
  at: z.number(),
  /** It was asked for so that the files can change. A restart for liveness or a secret is not. */
  forFiles: z.boolean().optional(),
  /** The units whose starts are held until the files have changed. */
  held: z.array(z.string()).readonly().optional(),
});
export type Stopping = z.infer<typeof stoppingSchema>;

const PAUSE_MS = { first: 1000, longest: 15_000 };

/** Whether the job is over, and what it should have ended still runs. */
export function hasFailedToStop(stopping: Stopping | undefined, state: UnitState): stopping is Stopping {
  return stopping?.invocation === state.invocationID && state.job === '' && isUp(state);
}

/** Whether it did stop, and something else has started it since. */
export function hasComeBack(stopping: Stopping | undefined, state: UnitState): boolean {
  return stopping !== undefined && isUp(state) && stopping.invocation !== state.invocationID;
}

export function nextAttemptAt({ at, attempts }: Stopping): number {
  return at + Math.min(PAUSE_MS.first * 2 ** (attempts - 1), PAUSE_MS.longest);
}
