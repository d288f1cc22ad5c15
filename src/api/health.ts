import assert from 'node:assert';
import type { AddressInfo } from 'node:net';
import type { Logger } from '../runtime/context.ts';
import { ANYONE } from './access.ts';
import type { TcpEndpoint } from './endpoint.ts';
import { type Routes, send } from './http.ts';
import { type Listener, listen } from './listen.ts';
import { router } from './router.ts';

export interface Probes {
  /** Why the process is not ready, if it is not. */
  readonly readiness: () => Promise<string | undefined>;
  /** In Prometheus' text format. */
  readonly metrics: () => Promise<string>;
}

const TEXT = 'text/plain; charset=utf-8';

export function healthRoutes({ readiness, metrics }: Probes): Routes {
  return {
    // Never asks the store: a restart would not cure an outage.
    '/healthz': { methods: { GET: ({ response }) => send(response, 200, TEXT, 'ok\n') } },
    '/readyz': {
      methods: {
        async GET({ response }): Promise<void> {
          const problem = await readiness();
          send(response, problem ? 503 : 200, TEXT, `${problem ?? 'ok'}\n`);
        },
      },
    },
    '/metrics': {
      methods: { GET: async ({ response }) => send(response, 200, `${TEXT}; version=0.0.4`, await metrics()) },
    },
  };
}

/** Serves the probes alone, to anyone. */
export async function listenForProbes(
  endpoint: TcpEndpoint,
  probes: Probes,
  log: Logger,
): Promise<Listener & { readonly address: AddressInfo }> {
  const handler = router(healthRoutes(probes), async () => ANYONE, log);
  const [listener] = await listen([endpoint], log, () => ({ handler }));
  assert(listener?.address, 'a TCP endpoint gives one listener with an address');
  return { ...listener, address: listener.address };
}
