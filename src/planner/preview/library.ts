/** `plan` for the library, whose callers may switch over every `action` that version 0.1.0 had. */
import type { Resource } from '../../crd/resource.ts';
import { type InstanceChange, type Prediction as Preview, type Proposal, preview } from './preview.ts';

type InPlace = 'reload' | 'remount' | 're-arm';

interface Change extends Omit<InstanceChange, 'action'> {
  readonly action: Exclude<InstanceChange['action'], InPlace>;
  /** For an `update`: how the unit takes it without a restart, if it needs more than its files. */
  readonly by?: InPlace;
}

export interface Prediction extends Omit<Preview, 'changes'> {
  readonly changes: readonly Change[];
}

/** Where the scheduler comes to rest after a proposal, if every unit starts when asked. `stored` holds all kinds. */
export function plan(stored: readonly Resource[], proposal: Proposal = {}, date = new Date()): Prediction {
  const prediction = preview(stored, proposal, date);
  const changes = prediction.changes.map((change): Change => {
    const { action } = change;
    const inPlace = action === 'reload' || action === 'remount' || action === 're-arm';
    return inPlace ? { ...change, action: 'update', by: action } : { ...change, action };
  });
  return { ...prediction, changes };
}
