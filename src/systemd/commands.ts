/** Which of a unit's commands made it fail. */
import type { RunEnd } from './systemd.ts';
import { exitOf } from './unit-log.ts';

/** By unit type. */
export const COMMAND_SETTINGS: Readonly<Record<string, readonly string[]>> = {
  service: ['ExecCondition', 'ExecStartPre', 'ExecStart', 'ExecStartPost', 'ExecStop', 'ExecStopPost'],
  socket: ['ExecStartPre', 'ExecStartPost', 'ExecStopPre', 'ExecStopPost'],
  mount: ['ExecMount', 'ExecUnmount'],
  swap: ['ExecActivate', 'ExecDeactivate'],
};

const MAX_COMMAND = 120;

/** `lists` holds each setting's D-Bus value. The first to end badly is the cause: systemd then kills the others. */
export function failedCommand(
  settings: readonly string[],
  lists: readonly unknown[],
  result: string,
): Pick<RunEnd, 'command' | 'exit'> | undefined {
  const failures = settings.flatMap((setting, index) => {
    const list = lists[index];
    return (Array.isArray(list) ? list : []).flatMap(([, argv, mayFail, , , , endedAt, , code, status]) => {
      const exit = exitOf(Number(code), Number(status));
      if (mayFail || !exit?.status || (result === 'exit-code' && exit.killed)) return [];
      const text = [argv].flat().map(String).map(asWord).join(' ');
      const command = `${setting}=${text.length > MAX_COMMAND ? `${text.slice(0, MAX_COMMAND)}…` : text}`;
      return { command, exit, endedAt: Number(endedAt) };
    });
  });
  const [first] = failures.sort((a, b) => a.endedAt - b.endedAt);
  return first && { command: first.command, exit: first.exit };
}

function asWord(argument: string): string {
  return /^[^\s"]+$/.test(argument) ? argument : JSON.stringify(argument);
}
