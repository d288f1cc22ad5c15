/** A drop-in goes by its path in a unit folder, such as `kubelet.service.d/50-limits.conf`. No unit's name has a slash. */
import { LIMITS } from './limits.ts';
import { z } from './zod.ts';

export const dropInFile = z
  .string()
  .max(LIMITS.nameLength)
  .regex(
    /^[A-Za-z0-9_][A-Za-z0-9_.@+:-]*\.conf$/,
    'must be a plain file name that ends in .conf, such as 50-limits.conf',
  );

/** The name of what a Unit puts on a host. Without a `dropIn`, that is the unit itself. */
export function withDropIn(unitName: string, dropIn: unknown): string {
  return typeof dropIn === 'string' ? `${unitName}.d/${dropIn}` : unitName;
}

export function isDropIn(name: string): boolean {
  return name.includes('.d/');
}

/** The unit that a drop-in is for. Any other name stays. */
export function targetOf(name: string): string {
  return isDropIn(name) ? name.slice(0, name.indexOf('.d/')) : name;
}

export function dropInOf(name: string): string | undefined {
  return isDropIn(name) ? name.slice(name.indexOf('.d/') + '.d/'.length) : undefined;
}

/** A host's unit has more riding on it than one of ours, so its changes are paced and undone unless the Unit says no. */
export const DROP_IN_UPDATE = {
  paceCreate: true,
  paceDelete: true,
  onFailure: 'revert',
  minReadySeconds: 10,
  progressDeadlineSeconds: 120,
} as const;

export const trialTerms = z.object({
  minReadySeconds: z.int().min(0).describe('How long the unit must serve before the change is kept.'),
  deadlineSeconds: z.int().min(1).describe('How long it may take to begin to.'),
});
export type TrialTerms = z.infer<typeof trialTerms>;

/** The agent undoes a failed change itself. The host waits this much longer for it, and then does so alone. */
const UNDO_MARGIN_SECONDS = 10;

export function undoAfterSeconds({ minReadySeconds, deadlineSeconds }: TrialTerms): number {
  return deadlineSeconds + minReadySeconds + UNDO_MARGIN_SECONDS;
}
