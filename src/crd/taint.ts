import { z } from './zod.ts';

const effect = z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']);

export const taintKey = z
  .string()
  .max(317)
  .regex(
    /^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$/,
    "must be a taint's key alone, such as example.com/not-ready",
  );

export const taint = z.object({
  key: z.string().describe("The taint's key."),
  value: z.string().optional().describe('Its value.'),
  effect: effect.describe('Its effect.'),
});
export type Taint = z.infer<typeof taint>;

export const toleration = z.strictObject({
  key: z.string().max(317).optional().describe('The key to tolerate. Without one, `Exists` tolerates every taint.'),
  operator: z.enum(['Equal', 'Exists']).optional().describe('`Equal` (default) compares the value too.'),
  value: z.string().max(63).optional().describe('For `Equal`.'),
  effect: z
    .enum([...effect.options, ''])
    .optional()
    .describe('Without one, every effect is tolerated.'),
  tolerationSeconds: z.int().optional().describe('Accepted, and ignored: a toleration never runs out.'),
});
export type Toleration = z.infer<typeof toleration>;

export function tolerates({ key, operator, value = '', effect }: Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === 'Exists' || value === (taint.value ?? '');
}

/** Kubernetes sets these for the kubelet's troubles and for a cordon. Flotilla judges a machine by its own agent. */
export function isBuiltIn(key: string): boolean {
  return key.startsWith('node.kubernetes.io/');
}

export function formatTaint({ key, value, effect }: Taint): string {
  return `${key}${value ? `=${value}` : ''}:${effect}`;
}
