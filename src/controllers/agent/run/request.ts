/** `flotilla run`: one run of a job that is only loaded. As with any job, the store knows of it before it starts. */

import type { AssignmentStatus } from '../../../crd/assignment.ts';
import { isAnswered } from '../../../crd/runs.ts';
import { isDown, type UnitState } from '../../../systemd/systemd.ts';
import type { Vitals } from '../state/vitals.ts';
import { CUT_OFF } from './cause.ts';

export interface RequestStep {
  readonly request: Vitals['request'];
  /** Whether to start the job now. */
  readonly due: boolean;
}

/** A run that a trigger has begun is left to end first: it may predate what the user wants run. */
export function nextRequest(
  token: string | undefined,
  request: Vitals['request'],
  stored: AssignmentStatus['runRequest'],
  state: UnitState,
): RequestStep {
  const stay = (next: Vitals['request']): RequestStep => ({ request: next, due: false });
  if (token === undefined) return stay(request);
  const recorded = stored?.token === token ? stored : undefined;
  const cutOff = { token, state: 'Failed', message: CUT_OFF } as const;
  if (request?.token !== token) {
    if (recorded) return stay(isAnswered(recorded) ? recorded : cutOff);
    return stay(isDown(state) ? { token, state: 'Started' } : request);
  }
  if (isAnswered(request) || !isDown(state)) return stay(request);
  return request.asked ? stay(cutOff) : { request, due: recorded !== undefined };
}
