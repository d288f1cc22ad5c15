import { basename, dirname } from 'node:path';
import type { IgnoredLine } from './host.ts';
import { outputOf, type Shell } from './host-output.ts';

const TIMEOUT_MS = 60_000;
/** systemd 247 colours its log whatever `SYSTEMD_COLORS` says. */
const PLAIN_LOG = ['SYSTEMD_LOG_TARGET=console', 'SYSTEMD_LOG_COLOR=0', 'SYSTEMD_COLORS=0'];

/**
 * Asks the host's own parser, since what it knows differs by version. Never `--user`: in some versions that
 * takes over the running user manager's socket, and both modes parse alike.
 */
export async function ignoredLines(
  shell: Shell,
  paths: readonly string[],
  signal: AbortSignal,
): Promise<IgnoredLine[]> {
  const command = ['systemd-analyze', 'verify', '--man=no', '--', ...paths.map(loadable)];
  const quiet = { Environment: ['as', PLAIN_LOG], Nice: ['i', 10] } as const;
  const { result, exit, output } = await outputOf(shell, command, TIMEOUT_MS, quiet, signal);
  // Status 1 only says that a file has faults.
  if (!exit || exit.killed || exit.status > 1) throw new Error(`cannot run systemd-analyze: ${result}`);
  return output.split('\n').flatMap((text) => {
    const [, path = '', line, message = ''] = /^(.+?):([0-9]+): (.*)/.exec(text) ?? [];
    return paths.includes(path) && /ignor/i.test(message) ? { path, line: Number(line), message } : [];
  });
}

/** A drop-in is read along with its unit. */
function loadable(path: string): string {
  return path.endsWith('.conf') ? basename(dirname(path), '.d') : path;
}
