import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';

export interface Outcome {
  /** Null when a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  /** Written to standard input, which is then closed. */
  input?: string | Buffer;
  /** Added to this process's environment. */
  env?: Record<string, string | undefined>;
  cwd?: string;
  /** Makes it the leader of a process group, as a shell does with a foreground job. */
  detached?: boolean;
}

/** A child process whose output is collected. */
export class Process {
  stdout = '';
  stderr = '';
  readonly ended: Promise<Outcome>;
  readonly child: ChildProcess;

  constructor([program, ...args]: readonly string[], { input, env, ...options }: RunOptions = {}) {
    // Reading this machine's extra authorities can double the time that a command takes. Only npm needs them.
    const own = args.some((arg) => arg.endsWith('dist/main.js')) && { NODE_EXTRA_CA_CERTS: undefined };
    const child = spawn(program, args, { ...options, env: { ...process.env, ...own, ...env } });
    child.stdout.setEncoding('utf8').on('data', (text) => {
      this.stdout += text;
    });
    child.stderr.setEncoding('utf8').on('data', (text) => {
      this.stderr += text;
    });
    // A command may exit without reading its input.
    child.stdin.on('error', () => {}).end(input);
    this.ended = once(child, 'close').then(([code]) => ({ code, stdout: this.stdout, stderr: this.stderr }));
    this.child = child;
  }

  get pid(): number {
    return this.child.pid as number;
  }

  get running(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  signal(signal: NodeJS.Signals): void {
    this.child.kill(signal);
  }

  stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<Outcome> {
    this.signal(signal);
    return this.ended;
  }
}

/** Runs a command to its end, whatever its exit code. */
export function attempt(command: readonly string[], options?: RunOptions): Promise<Outcome> {
  return new Process(command, options).ended;
}

/** Runs a command that must succeed, and returns its output without the final newline. */
export async function run(command: readonly string[], options?: RunOptions): Promise<string> {
  return outputOf(command, await attempt(command, options));
}

export function outputOf(command: readonly string[], { code, stdout, stderr }: Outcome): string {
  if (code !== 0) throw new Error(`${command.join(' ')} exited with ${code}\n${stdout}${stderr}`);
  return stdout.trimEnd();
}

/**
 * Runs a command when the returned function is called, or else when this process ends, however it ends:
 * a shell waits for the other end of its standard input to close.
 */
export function deferred(command: readonly string[]): () => Promise<void> {
  const shell = spawn('sh', ['-c', 'read -r _; exec "$@"', 'sh', ...command], {
    detached: true,
    stdio: ['pipe', 'ignore', 'inherit'],
  });
  const ended = once(shell, 'exit');
  const handles = [shell, shell.stdin as unknown as ChildProcess];
  for (const handle of handles) handle.unref();
  return async () => {
    shell.ref();
    shell.stdin.end();
    await ended;
  };
}

/** Stops a child, and returns only once it has: the kernel stops each thread when that is next scheduled. */
export function freeze(child: ChildProcess | undefined): void {
  if (!child?.kill('SIGSTOP')) return;
  const tasks = `/proc/${child.pid}/task`;
  const stateOf = (task: string) => readFileSync(`${tasks}/${task}/stat`, 'utf8').split(') ').at(-1)?.[0];
  const pause = new Int32Array(new SharedArrayBuffer(4));
  while (readdirSync(tasks).some((task) => !'TZ'.includes(stateOf(task)))) Atomics.wait(pause, 0, 0, 1);
}
