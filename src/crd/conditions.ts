import { oneLine } from './printable.ts';
import { z } from './zod.ts';

const condition = z.object({
  type: z.string().describe('What the condition is about.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether it holds.'),
  reason: z.string().describe('The cause, as one CamelCase word.'),
  message: z.string().describe('The cause, for people.'),
  observedGeneration: z.int().optional().describe('The generation that was judged.'),
  lastTransitionTime: z.string().describe('When `status` last changed.'),
});
export type Condition = z.infer<typeof condition>;
export type Finding<Reason extends string = string> = Pick<Condition, 'type' | 'status' | 'message'> & {
  readonly reason: Reason;
};

export const conditions = z.array(condition).optional().describe('At most one condition of each type.');

export function findCondition(
  status: { readonly conditions?: readonly Condition[] | undefined } | undefined,
  type: string,
): Condition | undefined {
  return status?.conditions?.find((candidate) => candidate.type === type);
}

/** Turns a finding into a condition. The transition time moves only when the status flips. kubectl prints the message. */
export function stamp(
  finding: Finding,
  previous: Condition | undefined,
  generation: number | undefined,
  now: Date,
): Condition {
  const lastTransitionTime = previous?.status === finding.status ? previous.lastTransitionTime : timestamp(now);
  return { ...finding, message: oneLine(finding.message), observedGeneration: generation, lastTransitionTime };
}

/** Sets one condition and keeps those of other writers. */
export function withCondition(
  existing: readonly Condition[] | undefined,
  finding: Finding,
  generation: number | undefined,
  now: Date,
): Condition[] {
  const previous = existing?.find(({ type }) => type === finding.type);
  const next = stamp(finding, previous, generation, now);
  return previous && existing ? existing.map((each) => (each === previous ? next : each)) : [...(existing ?? []), next];
}

/** RFC 3339 in whole seconds, as Kubernetes writes times. */
export function timestamp(time: Date): string {
  return `${time.toISOString().slice(0, 19)}Z`;
}

/** The three ends of kstatus, from which Ready, Reconciling and Stalled all follow. */
export interface Health<Reason extends string = string> {
  readonly state: 'ready' | 'working' | 'stalled';
  readonly reason: Reason;
  readonly message: string;
}

export function healthConditions(
  { state, reason, message }: Health,
  existing: readonly Condition[] | undefined,
  generation: number | undefined,
  now: Date,
): Condition[] {
  const findings: Finding[] = [{ type: 'Ready', status: state === 'ready' ? 'True' : 'False', reason, message }];
  if (state !== 'ready') {
    findings.push({ type: state === 'working' ? 'Reconciling' : 'Stalled', status: 'True', reason, message });
  }
  return findings.map((each) => stamp(each, findCondition({ conditions: existing }, each.type), generation, now));
}
