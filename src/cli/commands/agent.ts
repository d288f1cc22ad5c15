import { setFlagsFromString } from 'node:v8';
import type { Command } from 'commander';
import { addStoreOptions } from '../connect.ts';
import { agentPart, machineNameOf } from '../daemon/agent.ts';
import { COMMON_SETTINGS, runDaemon } from '../daemon/daemon.ts';
import { addPresence } from '../daemon/presence.ts';
import { addSettings, loadSettings } from '../settings/resolve.ts';
import { AGENT_SETTINGS, DAEMON_SETTINGS } from '../settings/table.ts';

export function define(command: Command): void {
  addSettings(command, { ...AGENT_SETTINGS, ...DAEMON_SETTINGS });
  addStoreOptions(command).action(() => {
    // A burst of systemd's signals would grow V8's young generation by 30 MiB, which an idle agent never gives back.
    setFlagsFromString('--semi-space-growth-factor=1');
    // An agent works in short bursts on a small heap, where the optimizing compiler and GC threads cost more than they save.
    setFlagsFromString('--no-opt');
    setFlagsFromString('--no-parallel-scavenge');
    return runDaemon(
      () => loadSettings({ ...COMMON_SETTINGS, ...AGENT_SETTINGS }, command.opts()),
      ({ healthListen }) => healthListen !== undefined,
      async (daemon) => {
        daemon.add(await agentPart(daemon));
        await addPresence(daemon, { roles: ['agent'], name: machineNameOf(daemon.settings) });
      },
    );
  });
}
