import type { Command } from 'commander';
import { loadSettings } from '../../config/resolve.ts';
import { AGENT_SETTINGS, DAEMON_SETTINGS } from '../../config/table.ts';
import { agentPart } from '../../daemon/agent.ts';
import { COMMON_SETTINGS, runDaemon } from '../../daemon/daemon.ts';
import { addPresence } from '../../daemon/presence.ts';
import { tuneForAgent } from '../../daemon/tune-v8.ts';
import { addStoreOptions } from '../connect.ts';
import { addSettings } from '../setting-options.ts';

export function define(command: Command): void {
  addSettings(command, { ...AGENT_SETTINGS, ...DAEMON_SETTINGS });
  addStoreOptions(command).action(() => {
    tuneForAgent();
    return runDaemon(
      (onOverride) => loadSettings({ ...COMMON_SETTINGS, ...AGENT_SETTINGS }, command.opts(), process.env, onOverride),
      ({ healthListen }) => healthListen !== undefined,
      async (daemon) => {
        const agent = await agentPart(daemon);
        daemon.add(agent);
        await addPresence(daemon, { roles: ['agent'], name: agent.name, agent });
      },
    );
  });
}
