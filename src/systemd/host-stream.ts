/** A program on the host whose output is read while it runs. */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { constants } from 'node:os';
import { join } from 'node:path';
import { addAbortSignal } from 'node:stream';
import { lineBatches } from '../crd/lines.ts';
import { RESERVED_PREFIX } from '../unit/compile.ts';
import { describeExit } from './systemd.ts';
import { execStart, type Properties, type Transients, UNOBTRUSIVE } from './transient.ts';

export interface StreamParts {
  readonly systemd: Transients;
  readonly hostRoot: string;
  /** As the host names it. It exists, and only the agent may enter it. */
  readonly folder: string;
}

export interface HostProgram {
  readonly command: readonly string[];
  /** It runs until its output is closed. It then holds no start job open, which a boot would wait for. */
  readonly endless: boolean;
}

/**
 * The program writes to a socket of this process, so the kernel holds it up while nothing reads, and ends it when the
 * reader leaves or dies. The socket has a name only until systemd has connected.
 */
export async function* linesFromHost(
  { systemd, hostRoot, folder }: StreamParts,
  { command, endless }: HostProgram,
  signal: AbortSignal,
): AsyncGenerator<string[]> {
  signal.throwIfAborted();
  const id = randomBytes(6).toString('hex');
  // A socket's path may have only 107 bytes, so it is reached through the open folder.
  const descriptor = openSync(join(hostRoot, folder), 'r');
  const server = createServer().once('close', () => closeSync(descriptor));
  let output: Socket | undefined;
  const connected = new Promise<Socket>((resolve) => {
    server.once('connection', (socket) => {
      server.close();
      output = socket;
      resolve(addAbortSignal(signal, socket).on('error', () => {}));
    });
  });
  try {
    await once(server.listen(`/proc/self/fd/${descriptor}/${id}`), 'listening');
    const properties = { ...settings(`${folder}/${id}`, endless), ...execStart(command) };
    const started = systemd
      .startTransient(`${RESERVED_PREFIX}stream-${id}.service`, properties, {}, signal)
      .then(({ job, result, exit }) => {
        if (job !== 'done') throw new Error(`${command[0]} failed: ${exit ? describeExit(exit) : (result ?? job)}`);
      });
    yield* lineBatches(await Promise.race([connected, started.then(() => connected)]));
    await started;
    if (endless) throw new Error(`${command[0]} has ended`);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    output?.destroy();
    server.close();
  }
}

function settings(socket: string, endless: boolean): Properties {
  return {
    ...UNOBTRUSIVE,
    Type: ['s', endless ? 'exec' : 'oneshot'],
    StandardOutputFile: ['s', socket],
    StandardError: ['s', 'journal'],
    IgnoreSIGPIPE: ['b', false],
    SuccessExitStatus: ['(aiai)', [[], [constants.signals.SIGPIPE]]],
  };
}
