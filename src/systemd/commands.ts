/** Which of a unit's commands made it fail. */
import type { Exit, RunEnd } from './systemd.ts';
import { exitOf } from './unit-log.ts';

/** By unit type. */
export const COMMAND_SETTINGS: Readonly<Record<string, readonly string[]>> = {
  service: ['ExecCondition', 'ExecStartPre', 'ExecStart', 'ExecStartPost', 'ExecStop', 'ExecStopPost'],
  socket: ['ExecStartPre', 'ExecStartPost', 'ExecStopPre', 'ExecStopPost'],
  mount: ['ExecMount', 'ExecUnmount'],
  swap: ['ExecActivate', 'ExecDeactivate'],
};

const BEFORE_MAIN = ['ExecCondition', 'ExecStartPre'];
const MAX_COMMAND = 120;

interface Command {
  readonly setting: string;
  readonly words: readonly string[];
  readonly mayFail: boolean;
  readonly exit: Exit | undefined;
  readonly endedAt: number;
}

/** `lists` holds each setting's D-Bus value. The first to end badly is the cause: systemd then kills the others. */
export function failedCommand(
  settings: readonly string[],
  lists: readonly unknown[],
  { result, exit: mainExit }: RunEnd,
): Pick<RunEnd, 'command' | 'exit'> | undefined {
  const commands = settings.flatMap((setting, index) => commandsOf(setting, lists[index]));
  const ended = commands.some(({ exit }) => exit) ? commands : deduce(commands, mainExit);
  const [first] = ended
    .filter(({ mayFail, exit }) => !mayFail && exit?.status && !(result === 'exit-code' && exit.killed))
    .sort((a, b) => a.endedAt - b.endedAt);
  return first && { command: describe(first), exit: first.exit };
}

/** A daemon reload keeps only the main process's exit. That names ExecStart= if no later command can be to blame. */
function deduce(commands: readonly Command[], exit: Exit | undefined): Command[] {
  const [only, ...others] = commands.filter(({ setting, mayFail }) => !mayFail && !BEFORE_MAIN.includes(setting));
  return only?.setting === 'ExecStart' && others.length === 0 ? [{ ...only, exit }] : [];
}

function commandsOf(setting: string, list: unknown): Command[] {
  return (Array.isArray(list) ? list : []).map(([, argv, mayFail, , , , endedAt, , code, status]) => ({
    setting,
    words: [argv].flat().map(String),
    mayFail: Boolean(mayFail),
    exit: exitOf(Number(code), Number(status)),
    endedAt: Number(endedAt),
  }));
}

function describe({ setting, words }: Command): string {
  const text = words.map(asWord).join(' ');
  return `${setting}=${text.length > MAX_COMMAND ? `${text.slice(0, MAX_COMMAND)}…` : text}`;
}

function asWord(argument: string): string {
  return /^[^\s"]+$/.test(argument) ? argument : JSON.stringify(argument);
}
