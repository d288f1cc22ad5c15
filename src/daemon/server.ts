import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { machineAliases } from '../controllers/aliases/machine-aliases.ts';
import { runControlPlane } from '../controllers/control-plane.ts';
import { nodeSync } from '../controllers/nodes/node-sync.ts';
import { sourceController } from '../controllers/sync/controller.ts';
import { messageOf } from '../crd/errors.ts';
import type { Context } from '../runtime/context.ts';
import { withTimeout } from '../runtime/wait.ts';
import type { Backend } from '../store/backend.ts';
import { supportedIdentity } from '../store/store.ts';

export interface ServerOptions {
  readonly backend: Backend;
  readonly context: Context;
  readonly ttlSeconds: number;
}

const PROBE_TIMEOUT_MS = 3000;

/** Stands for election, and runs every controller while it leads. */
export function runServer({ backend, context, ttlSeconds }: ServerOptions, signal: AbortSignal): Promise<void> {
  const { store, nodes } = backend;
  const leaderTasks = [
    sourceController(store, context),
    machineAliases(store, context),
    ...(nodes ? [nodeSync(store, nodes, context)] : []),
  ];
  const identity = `${hostname()}_${process.pid}_${randomUUID().slice(0, 8)}`;
  return runControlPlane({ backend, context, identity, ttlSeconds, leaderTasks }, signal);
}

/** A server is ready while it can use the store, leading or not. Probes that overlap share one request. */
export function serverReadiness({ backend, context }: ServerOptions): () => Promise<string | undefined> {
  let running: Promise<string | undefined> | undefined;
  const ask = (signal: AbortSignal): Promise<unknown> => supportedIdentity(backend.store, signal);
  return () => {
    running ??= withTimeout(context.clock, PROBE_TIMEOUT_MS, new AbortController().signal, ask)
      .then(
        () => undefined,
        (error: unknown) => `cannot use the store: ${messageOf(error)}`,
      )
      .finally(() => {
        running = undefined;
      });
    return running;
  };
}
