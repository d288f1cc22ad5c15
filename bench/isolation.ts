import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { networkInterfaces } from 'node:os';
import { inNamespace, Network, uniqueName } from '../test/support/network.ts';
import { deferred, run } from '../test/support/process.ts';

const VARIABLE = 'BENCH_NETNS';

export function isolated(): boolean {
  return process.env[VARIABLE] !== undefined;
}

/** Runs this program again in a network namespace that has only loopback, and gives its exit code. */
export async function rerunIsolated(): Promise<number> {
  const netns = uniqueName('flotilla-bench');
  await run(['ip', 'netns', 'add', netns]);
  const remove = deferred(['ip', 'netns', 'delete', netns]);
  await run(inNamespace(netns, ['ip', 'link', 'set', 'lo', 'up']));
  const command = inNamespace(netns, [process.execPath, ...process.execArgv, ...process.argv.slice(1)]);
  const env = { ...process.env, [VARIABLE]: netns };
  const [code] = await once(spawn('setpriv', ['--pdeathsig=KILL', ...command], { env, stdio: 'inherit' }), 'exit');
  await remove();
  return code ?? 1;
}

/** The namespace that this process is in. Nomad must never start in one that leads anywhere else. */
export function loopback(): Network {
  const netns = process.env[VARIABLE];
  if (!netns || Object.keys(networkInterfaces()).join() !== 'lo') throw new Error('not in a loopback-only namespace');
  return new Network(netns, '127.0.0.1');
}
