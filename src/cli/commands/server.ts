import { hostname } from 'node:os';
import type { Command } from 'commander';
import { usageError } from '../../config/exit.ts';
import { loadSettings } from '../../config/resolve.ts';
import { AGENT_SETTINGS, DAEMON_SETTINGS, SERVER_SETTINGS, type Settings } from '../../config/table.ts';
import { COMMON_SETTINGS, type Daemon, runDaemon } from '../../daemon/daemon.ts';
import { addPresence } from '../../daemon/presence.ts';
import { runServer, serverReadiness } from '../../daemon/server.ts';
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
      () => loadSettings(SETTINGS, command.opts()),
      ({ listen, healthListen }) => Boolean(listen?.length || healthListen),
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
  const options = { backend, context, ttlSeconds: settings.ttl };
  daemon.add({ run: (signal) => runServer(options, signal), readiness: serverReadiness(options) });
  const port = settings.listen?.length
    ? await (await import('../../daemon/api.ts')).addApi(daemon, settings.listen)
    : undefined;
  if (settings.agent) {
    const agent = await (await import('../../daemon/agent.ts')).agentPart(daemon);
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
  await addPresence(daemon, { roles, name: settings.name ?? hostname(), port });
}
