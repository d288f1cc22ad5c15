import { hostname } from 'node:os';
import type { Command } from 'commander';
import { withPassedSockets } from '../../api/endpoint.ts';
import { usageError } from '../../config/exit.ts';
import { loadSettings } from '../../config/resolve.ts';
import { AGENT_SETTINGS, DAEMON_SETTINGS, SERVER_SETTINGS, type Settings } from '../../config/table.ts';
import { COMMON_SETTINGS, type Daemon, runDaemon } from '../../daemon/daemon.ts';
import { addPresence } from '../../daemon/presence.ts';
import { secretSources } from '../../daemon/secrets.ts';
import { runServer, serverReadiness, spaceReader } from '../../daemon/server.ts';
import { tuneForServer } from '../../daemon/tune-v8.ts';
import { untilAborted } from '../../runtime/wait.ts';
import { addStoreOptions } from '../connect.ts';
import { addSettings } from '../setting-options.ts';

const SETTINGS = { ...COMMON_SETTINGS, ...SERVER_SETTINGS, ...AGENT_SETTINGS };

export function define(command: Command): void {
  addSettings(command, { ...SERVER_SETTINGS, ...DAEMON_SETTINGS });
  addSettings(command, AGENT_SETTINGS, 'With --agent:');
  addStoreOptions(command).action(() => {
    tuneForServer();
    return runDaemon(
      (onOverride) => loadSettings(SETTINGS, command.opts(), process.env, onOverride),
      ({ listen, healthListen }) => withPassedSockets(listen).length > 0 || healthListen !== undefined,
      (daemon) => {
        // A file of settings may serve an agent too, but a flag promises a check that this process would not make.
        if (command.opts().allowedSigners && !daemon.settings.agent) {
          throw usageError('--allowed-signers needs --agent: only agents judge signatures');
        }
        return assemble(daemon);
      },
    );
  });
}

async function assemble(daemon: Daemon<Settings<typeof SETTINGS>>): Promise<void> {
  const { settings, backend, context } = daemon;
  if (settings.etcdCompact && !backend.upkeep?.compact) {
    throw usageError(`--etcd-compact needs an etcd:// or etcds:// store, not ${backend.store.description}`);
  }
  const { honorTaints, drainOnCordon, maxRebooting } = settings;
  if ((honorTaints || drainOnCordon) && !backend.nodes) {
    const flag = honorTaints ? '--honor-taints' : '--drain-on-cordon';
    throw usageError(`${flag} needs a kubernetes: store, not ${backend.store.description}`);
  }
  const policy = { honorTaints, drainOnCordon, maxRebooting };
  const secrets = await secretSources(settings, backend.secrets);
  const options = { backend, context, ttlSeconds: settings.ttl, compact: settings.etcdCompact, secrets, policy };
  context.metrics.space?.(spaceReader(options));
  daemon.add({ run: (signal) => runServer(options, signal), readiness: serverReadiness(options) });
  const endpoints = withPassedSockets(settings.listen);
  if (settings.autoTls && endpoints.length === 0) throw usageError('--auto-tls needs --listen, such as --listen :4443');
  const api = endpoints.length > 0 ? await (await import('../../daemon/api.ts')).addApi(daemon, endpoints) : undefined;
  const agent = settings.agent ? await (await import('../../daemon/agent.ts')).agentPart(daemon) : undefined;
  if (agent) {
    api?.logs.offer(agent.name, agent.journal);
    let left = false;
    daemon.add({
      ...agent,
      // The cluster still needs its controllers after this machine has left it.
      async run(signal): Promise<void> {
        await agent.run(signal);
        left = true;
        await untilAborted(signal);
      },
      readiness: () => (left ? undefined : agent.readiness()),
    });
  }
  const roles = settings.agent ? (['server', 'agent'] as const) : (['server'] as const);
  await addPresence(daemon, { roles, name: settings.name ?? hostname(), port: api?.addresses[0]?.port, agent });
}
