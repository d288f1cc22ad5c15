/** An agent whose store is a server: its own credential, and its offer of logs. */
import { messageOf } from '../crd/errors.ts';
import type { Journal } from '../crd/logs.ts';
import type { Context } from '../runtime/context.ts';
import { backoff, runTogether, sleep, type Task } from '../runtime/wait.ts';
import type { ServerAccess } from '../store/backend.ts';
import type { Host } from '../systemd/host.ts';

/** Wraps the agent's task, which ends by itself only when the machine has left the cluster. */
export async function asMember(
  servers: ServerAccess,
  { files, folders, machineID }: Host,
  { name, journal, run }: { readonly name: string; readonly journal: Journal; readonly run: Task },
  context: Context,
): Promise<Task> {
  const path = `${folders.state}/credential.json`;
  const confined = await servers.actAsMachine({
    machine: name,
    machineID,
    load: () => files.read(path),
    save: (text) => files.write(path, text, { secret: true, durable: true }),
  });
  if (!confined) context.log.warn({}, 'this agent has no join token, so it acts as whoever its credentials name');
  const offers = servers.serveLogs(name, journal).map(
    (serve): Task =>
      (signal) =>
        keepUp(serve, context, signal),
  );
  return async (signal) => {
    await runTogether(signal, [run, ...offers]);
    if (!signal.aborted) await files.remove(path);
  };
}

/** Quietly: the heartbeat tells of a server that cannot be reached. */
async function keepUp(serve: Task, { clock, log, random }: Context, signal: AbortSignal): Promise<void> {
  for (let failures = 1; ; failures++) {
    const started = clock.now();
    await serve(signal).catch((error: unknown) => log.debug({ error: messageOf(error) }, 'cannot offer logs'));
    if (clock.now() - started > 10_000) failures = 1;
    await sleep(clock, backoff(failures, random, 3000), signal);
  }
}
