import { fileURLToPath } from 'node:url';
import { type Outcome, Process, type RunOptions } from './process.ts';

export const MAIN = fileURLToPath(new URL('../../dist/main.js', import.meta.url));

/** Starts the built `flotilla`, without the developer's own FLOTILLA_ settings. */
export function startFlotilla(args: readonly string[], options: RunOptions = {}) {
  const unset = Object.keys(process.env).flatMap((name) => (name.startsWith('FLOTILLA_') ? [[name, undefined]] : []));
  const env = { ...Object.fromEntries(unset), ...options.env };
  const started = new Process([process.execPath, MAIN, ...args], { ...options, env });
  const output: Pick<Outcome, 'stdout' | 'stderr'> = started;
  return { child: started.child, output, exited: started.ended, stop: started.stop.bind(started) };
}

/** Runs `flotilla` to its end, whatever its exit code. */
export function flotilla(args: readonly string[], options?: RunOptions): Promise<Outcome> {
  return startFlotilla(args, options).exited;
}

/** Runs `flotilla` and returns its standard output. Throws if it fails. */
export async function flotillaOk(args: readonly string[], options?: RunOptions): Promise<string> {
  const { code, stdout, stderr } = await flotilla(args, options);
  if (code !== 0) throw new Error(`flotilla ${args.join(' ')} exited with ${code}:\n${stderr}${stdout}`);
  return stdout;
}
