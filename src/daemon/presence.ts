import { hostAndPort } from '../api/endpoint.ts';
import { usageError } from '../config/exit.ts';
import { readSecret, readSettingFile } from '../config/files.ts';
import { isWildcard } from '../config/values.ts';
import type { Endpoint } from '../unit/endpoints.ts';
import type { CommonSettings, Daemon } from './daemon.ts';
import { defaultAddress } from './identity.ts';

export interface Instances {
  /** The Machine's. */
  readonly name: string;
  readonly endpoints: () => readonly Endpoint[] | undefined;
}

export interface Presence {
  readonly roles: readonly ('server' | 'agent')[];
  readonly name: string;
  /** The API's, if it is on TCP. */
  readonly port?: number | undefined;
  readonly agent?: Instances | undefined;
}

/** How others see that the daemon is there: its probes, and its own and its instances' entries in Consul. */
export async function addPresence<Own extends CommonSettings>(daemon: Daemon<Own>, presence: Presence): Promise<void> {
  const { settings, context, probes } = daemon;
  if (!settings.healthListen || !probes) {
    if (settings.consul) throw usageError("--consul needs --health-listen, which Consul's health check asks");
    return;
  }
  const { server, address: bound } = await (await import('../api/health.ts')).listenForProbes(
    settings.healthListen,
    probes,
    context.log,
  );
  daemon.add({ close: () => server.close().closeAllConnections() });
  context.log.info({ address: hostAndPort(bound.address, bound.port) }, 'serving probes');
  if (!settings.consul) return;

  const address = settings.address ?? defaultAddress();
  if (!address) throw usageError('--consul needs --address: this machine has no address to advertise');
  const consul = {
    url: settings.consul,
    token: await readSecret('consulToken', settings.consulToken, settings.consulTokenFile),
    ca: settings.consulCaFile && (await readSettingFile('consulCaFile', settings.consulCaFile)),
  };
  const service = {
    id: [settings.consulService, presence.roles[0], presence.name].join('-'),
    name: settings.consulService,
    tags: presence.roles,
    address,
    port: presence.port ?? bound.port,
    checkURL: `http://${hostAndPort(isWildcard(bound.address) ? address : bound.address, bound.port)}/readyz`,
  };
  const { consulRegistration } = await import('../api/consul.ts');
  daemon.add({ run: consulRegistration(consul, service, context) });
  if (!presence.agent) return;
  const { consulInstances } = await import('../api/consul-instances.ts');
  daemon.add({ run: consulInstances(consul, presence.agent.name, presence.agent.endpoints, context) });
}
