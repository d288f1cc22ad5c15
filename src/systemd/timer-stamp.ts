import { runOnHost, type Transients } from './transient.ts';

const TIMEOUT_MS = 10_000;

/** The host's systemd runs this, because an agent in a pod does not see the folder. */
export async function stampTimer(
  systemd: Transients,
  user: boolean,
  name: string,
  time: number,
  signal: AbortSignal,
): Promise<void> {
  const folder = `${user ? `\${XDG_DATA_HOME:-$HOME/.local/share}` : '/var/lib'}/systemd/timers`;
  const script = `mkdir -p "${folder}" && touch -d "@$1" "${folder}/stamp-$2"`;
  const command = ['/bin/sh', '-c', script, 'sh', (time / 1000).toFixed(3), name];
  const { job, result } = await runOnHost(systemd, command, TIMEOUT_MS, {}, signal);
  if (job !== 'done') throw new Error(`cannot write the stamp file of ${name} in ${folder}: ${result ?? job}`);
}
