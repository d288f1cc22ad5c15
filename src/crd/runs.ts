/** What is recorded of the runs of a job or a triggered service. */
import { z } from './zod.ts';

const text = (description: string): z.ZodOptional<z.ZodString> => z.string().optional().describe(description);

const exitStatus = z.int().optional().describe('The exit status or signal of the command that ended it.');

export const runRecord = z.object({
  result: z.enum(['Succeeded', 'Skipped', 'Failed']).describe('`Skipped`: a Condition kept it from running.'),
  startTime: text('When it began, if that is known.'),
  endTime: text('When it ended, if that is known.'),
  message: text('Why it failed.'),
  exitStatus,
  triggered: z.boolean().optional().describe('It was started by a trigger or on request, and not by being launched.'),
});
export type RunRecord = z.infer<typeof runRecord>;

export const runRequest = z.object({
  token: z.string().describe('The value of the annotation `flotilla.dev/run`.'),
  state: z
    .enum(['Waiting', 'Started', 'Succeeded', 'Failed'])
    .describe('`Started` is stored before the job starts, so it never runs twice.'),
  message: text('What it waits for, or how it ended.'),
  exitStatus,
});
export type RunRequest = z.infer<typeof runRequest>;

export function isAnswered(request: RunRequest | undefined): boolean {
  return request?.state === 'Succeeded' || request?.state === 'Failed';
}

/** The part that an Assignment's status and a Unit's have in common. */
export const runFields = {
  runningSince: text('When the run that is under way began.'),
  lastSuccessTime: text('When a run last ended well.'),
  nextElapse: text("When the timer, or the job's timer, next fires."),
  runRequest: runRequest.optional().describe('What became of the last `flotilla run`.'),
};
