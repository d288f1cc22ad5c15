import { type ChildProcess, spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const MAIN = fileURLToPath(new URL('../../dist/main.js', import.meta.url));

export interface CliOptions {
  readonly env?: Record<string, string | undefined>;
  readonly cwd?: string;
  /** Written to standard input, which is then closed. */
  readonly input?: string | Buffer;
}

export interface CliResult {
  /** Null if a signal ended the process. */
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface RunningCli {
  readonly child: ChildProcess;
  /** What it has printed so far. */
  readonly output: { stdout: string; stderr: string };
  readonly exited: Promise<CliResult>;
  stop(signal?: NodeJS.Signals): Promise<CliResult>;
}

/** Starts the built `flotilla`, without the developer's own FLOTILLA_ settings. */
export function startFlotilla(args: readonly string[], { env, cwd, input }: CliOptions = {}): RunningCli {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('FLOTILLA_'));
  const child = spawn(process.execPath, [MAIN, ...args], { cwd, env: { ...Object.fromEntries(inherited), ...env } });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
    });
  }
  // A command may exit without reading its input.
  child.stdin.on('error', () => {}).end(input);
  const exited = new Promise<CliResult>((resolve, reject) => {
    child.on('error', reject).on('close', (code) => resolve({ code, ...output }));
  });
  const stop = (signal: NodeJS.Signals = 'SIGTERM') => {
    child.kill(signal);
    return exited;
  };
  return { child, output, exited, stop };
}

/** Runs `flotilla` to its end, whatever its exit code. */
export function flotilla(args: readonly string[], options?: CliOptions): Promise<CliResult> {
  return startFlotilla(args, options).exited;
}

/** Runs `flotilla` and returns its standard output. Throws if it fails. */
export async function flotillaOk(args: readonly string[], options?: CliOptions): Promise<string> {
  const { code, stdout, stderr } = await flotilla(args, options);
  if (code !== 0) throw new Error(`flotilla ${args.join(' ')} exited with ${code}:\n${stderr}${stdout}`);
  return stdout;
}
