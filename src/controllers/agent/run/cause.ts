import { describeExit, type RunEnd, type UnitState } from '../../../systemd/systemd.ts';
import type { Cause } from '../state/vitals.ts';

export const DEPENDENCY_FAILED = 'a unit that it requires failed to start';

const EXPLAINED: Readonly<Record<string, string>> = {
  'oom-kill': 'killed for lack of memory (oom-kill)',
  dependency: DEPENDENCY_FAILED,
  assert: 'an Assert setting of the unit does not hold',
};

/** Such as `exit-code, status 1 (ExecStartPre=/bin/false)`. */
export function causeOf({ result, exit, command }: Pick<RunEnd, 'result' | 'exit' | 'command'>): Cause {
  // Another command failed, and the main process only ended in consequence.
  const own = result === 'exit-code' && (exit?.killed || exit?.status === 0) ? undefined : exit;
  const how = own && describeExit(own);
  const what = result === 'success' ? 'exited' : (EXPLAINED[result] ?? result);
  const message = result === 'signal' && own?.killed ? `killed by ${how}` : [what, how].filter(Boolean).join(', ');
  return { message: command ? `${message} (${command})` : message, result, exitStatus: own?.status };
}

/** Of a unit that is down. Its result may have changed since its last run, as at the start limit. */
export function causeOfEnd({ result, exit, ends, invocationID }: UnitState): Cause {
  const end = ends.find(({ id }) => id === invocationID);
  return causeOf(end?.result === result ? end : { result, exit, command: undefined });
}
