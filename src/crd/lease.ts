import { UNATTENDED } from './annotations.ts';
import type { Kind, Resource } from './resource.ts';
import { z } from './zod.ts';

export const DEFAULT_TTL_SECONDS = 15;

/** The longest that a cleanly stopped agent may stay away before its machine counts as lost. */
export const RESTART_GRACE_SECONDS = 120;

/** How long a fenced unit gets to stop by itself once its machine's lease has run out. */
export const FENCE_GRACE_SECONDS = 5;

// A subset of coordination.k8s.io/v1, which stands in for this kind on Kubernetes.
const leaseSpec = z.object({
  holderIdentity: z.string().optional().describe('Who holds it. Absent once it is revoked or given up.'),
  leaseDurationSeconds: z.int().min(1).optional().describe('How long an observer waits for the next renewal.'),
  renewTime: z
    .string()
    .optional()
    .describe("The holder's wall clock at the last renewal. Never compared with another clock."),
  leaseTransitions: z.int().optional().describe('How often it was revoked or given up.'),
});
export type LeaseSpec = z.infer<typeof leaseSpec>;

export type Lease = Resource<LeaseSpec>;
export const LeaseKind: Kind<LeaseSpec> = {
  name: 'Lease',
  description: "A machine's heartbeat, or the leadership of the controllers.",
  spec: leaseSpec,
};

export const LEADER_LEASE = 'leader';
const MACHINE_PREFIX = 'machine-';

export function machineLeaseName(machine: string): string {
  return MACHINE_PREFIX + machine;
}

export function machineOfLease(leaseName: string): string | undefined {
  return leaseName.startsWith(MACHINE_PREFIX) ? leaseName.slice(MACHINE_PREFIX.length) : undefined;
}

export function isHeld({ spec }: Lease): boolean {
  return Boolean(spec.holderIdentity);
}

export function isMarkedUnattended(lease: Lease): boolean {
  return !isHeld(lease) && lease.metadata.annotations?.[UNATTENDED] === String(lease.spec.leaseTransitions);
}

export function renewed(spec: LeaseSpec, holderIdentity: string, leaseDurationSeconds: number, now: Date): LeaseSpec {
  // Kubernetes insists on six fractional digits.
  return { ...spec, holderIdentity, leaseDurationSeconds, renewTime: now.toISOString().replace('Z', '000Z') };
}

export function revoked(spec: LeaseSpec): LeaseSpec {
  return { ...spec, holderIdentity: undefined, leaseTransitions: (spec.leaseTransitions ?? 0) + 1 };
}
