import { randomBytes } from 'node:crypto';
import type { Files } from './host.ts';
import { type Properties, runOnHost, type TransientEnd, type Transients } from './transient.ts';

/** What it takes to run a program on the host and read its answer. */
export interface Shell {
  readonly systemd: Transients;
  readonly files: Files;
  /** A folder that both the host and the agent see. */
  readonly scratch: string;
}

/** Runs a command on the host, and returns all that it has printed. */
export async function outputOf(
  { systemd, files, scratch }: Shell,
  command: readonly string[],
  timeoutMs: number,
  properties: Properties,
  signal: AbortSignal,
): Promise<TransientEnd & { readonly output: string }> {
  const path = `${scratch}/output-${randomBytes(6).toString('hex')}`;
  // systemd would make it readable by all.
  await files.write(path, '', { secret: true });
  try {
    const end = await runOnHost(
      systemd,
      command,
      timeoutMs,
      { StandardOutputFile: ['s', path], ...properties },
      signal,
    );
    return { ...end, output: (await files.read(path)) ?? '' };
  } finally {
    await files.remove(path);
  }
}
