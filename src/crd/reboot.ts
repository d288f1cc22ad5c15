import { z } from './zod.ts';

/** In order. From `Draining` to `Uncordoning` a reboot is under way, and counts against `--max-rebooting`. */
const PHASES = [
  'Queued',
  'Draining',
  'Evicting',
  'Rebooting',
  'Restoring',
  'Uncordoning',
  'Done',
  'Cancelled',
] as const;
export type RebootPhase = (typeof PHASES)[number];

export const rebootStatus = z.object({
  phase: z.enum(PHASES).describe('How far it has come.'),
  message: z.string().optional().describe('What it waits for.'),
  requestedAt: z.string().describe('When it joined the queue. That also names it.'),
  since: z.string().describe('When its phase began.'),
  bootID: z.string().describe('The boot that it is to end.'),
  request: z.string().optional().describe('The last `spec.reboot` that was taken up.'),
  sentinel: z.string().optional().describe('The last `status.agent.sentinel` that was taken up.'),
  bySentinel: z.boolean().optional().describe('Only that file asks for it, so its removal calls it off.'),
  excused: z
    .array(z.string())
    .optional()
    .describe('Instances that were not Ready before it, and so need not be afterwards.'),
});
export type Reboot = z.infer<typeof rebootStatus>;

export function isInPhase(reboot: Reboot | undefined, ...phases: RebootPhase[]): boolean {
  return reboot !== undefined && phases.includes(reboot.phase);
}

export function isUnderWay(reboot: Reboot | undefined): boolean {
  return isInPhase(reboot, 'Draining', 'Evicting', 'Rebooting', 'Restoring', 'Uncordoning');
}

export function isOpen(reboot: Reboot | undefined): boolean {
  return reboot !== undefined && reboot.phase !== 'Done' && reboot.phase !== 'Cancelled';
}

/** The order is for one boot, so it is carried out once, however long it stands. */
export function ordersReboot(reboot: Reboot | undefined, bootID: string | undefined): boolean {
  return reboot?.phase === 'Rebooting' && reboot.bootID === bootID;
}

/** A reboot that has been in one phase for this long is in trouble, and no other begins. */
const STUCK_MS = 15 * 60_000;

export function isStuck(reboot: Reboot, date: Date): boolean {
  return isUnderWay(reboot) && date.getTime() - Date.parse(reboot.since) >= STUCK_MS;
}
