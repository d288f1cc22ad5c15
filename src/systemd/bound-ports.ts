import { outputOf, type Shell } from './host-output.ts';

const TIMEOUT_MS = 10_000;
/** The states of a TCP socket that listens and of a UDP one that is only bound. A busy host has far more others. */
const SCRIPT = `grep -hsE ' 0[A7] [0-9A-F]{8}:' /proc/net/tcp /proc/net/tcp6 /proc/net/udp /proc/net/udp6; [ $? -le 2 ]`;

/** Asks the host, since an agent in a pod has a network of its own. */
export async function boundPorts(shell: Shell, signal: AbortSignal): Promise<Set<number>> {
  const { job, result, output } = await outputOf(shell, ['/bin/sh', '-c', SCRIPT], TIMEOUT_MS, {}, signal);
  if (job !== 'done') throw new Error(`cannot run /bin/sh and grep to see which ports are free: ${result ?? job}`);
  return new Set(
    [...output.matchAll(/^ *\d+: [0-9A-F]+:([0-9A-F]{4}) /gm)].map(([, port = '']) => Number.parseInt(port, 16)),
  );
}
