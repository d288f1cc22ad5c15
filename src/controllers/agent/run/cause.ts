import { describeExit, type RunEnd, type UnitState } from '../../../systemd/systemd.ts';
import type { Cause } from '../state/vitals.ts';

export const CUT_OFF = 'the job was cut off and its result is unknown';

const EXPLAINED: Readonly<Record<string, string>> = {
  'oom-kill': 'killed for lack of memory (oom-kill)',
  canceled: 'it was stopped before it had ended',
  dependency: 'a unit that it requires failed to start',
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

/** Of a start that came to no run. */
export function causeOfNoStart({ lastEvent, ends }: UnitState): string {
  const result = lastEvent === 'dependency' ? lastEvent : ends.at(-1)?.result;
  return EXPLAINED[result ?? ''] ?? 'systemd could not start it; its journal says why';
}

/** Of a unit that is down. Its result may have changed since its last run, as at the start limit. */
export function causeOfEnd({ result, exit, ends, invocationID }: UnitState): Cause {
  const end = ends.find(({ id }) => id === invocationID);
  return causeOf(end?.result === result ? end : { result, exit, command: undefined });
}
