import { runOnHost, type Transients } from './transient.ts';

const TIMEOUT_MS = 10_000;
/** systemd's status for a program that it cannot execute. */
const EXIT_EXEC = 203;
const NOT_FOUND = 127;

/** The first that the host lacks of /bin/sh and these programs. A host that cannot tell lacks none. */
export async function missingProgram(
  systemd: Transients,
  programs: readonly string[],
  signal: AbortSignal,
): Promise<string | undefined> {
  for (const program of programs) {
    const command = ['/bin/sh', '-c', `command -v "$0" >/dev/null || exit ${NOT_FOUND}`, program];
    const end = await runOnHost(systemd, command, TIMEOUT_MS, {}, signal).catch(() => undefined);
    if (end?.exit?.status === EXIT_EXEC) return '/bin/sh';
    if (end?.exit?.status === NOT_FOUND) return program;
  }
  return undefined;
}
