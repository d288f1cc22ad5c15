import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import type { Cluster, MachineOptions } from '../../support/cluster.ts';
import { AGENT_UNIT } from '../../support/cluster-machine.ts';
import { eventually } from '../../support/eventually.ts';
import type { Build } from '../../support/releases.ts';
import type { UpgradableStore } from './stores.ts';

/** A cluster's server and agents, which can be replaced with those of another build. */
export class Daemons {
  readonly #cluster: Cluster<UpgradableStore>;
  readonly #machines: [string, MachineOptions][];

  constructor(cluster: Cluster<UpgradableStore>, machines: Record<string, MachineOptions>) {
    this.#cluster = cluster;
    this.#machines = Object.entries(machines).map(([name, { metadata, flags = [] }]) => [
      name,
      { metadata, flags: [...flags, ...(cluster.store.agentFlags?.(name) ?? [])] },
    ]);
  }

  async start(): Promise<void> {
    const cluster = this.#cluster;
    await cluster.addServer(cluster.store.serverFlags);
    await Promise.all(this.#machines.map(([name, options]) => cluster.addMachine(name, options)));
    await cluster.untilReady(...Object.keys(cluster.machines));
  }

  async replaceServers(): Promise<void> {
    await this.stopServers();
    await this.#cluster.addServer(this.#cluster.store.serverFlags);
  }

  async replaceAgents(): Promise<void> {
    const replace = async ([name, options]: [string, MachineOptions]) => {
      const host = this.#cluster.machines[name];
      await this.#cluster.installAgent(host, options);
      await host.systemctl('restart', AGENT_UNIT);
    };
    await Promise.all(this.#machines.map(replace));
  }

  async stopServers(): Promise<void> {
    await Promise.all(this.#cluster.servers.map(({ process }) => process.stop()));
  }

  /** Two builds may report one version, so this asks the kernel what each process runs. */
  async expectBuilds(builds: { servers: Build; agents: Build }): Promise<void> {
    const programOf = (cmdline = '') => cmdline.split('\0').slice(0, 2);
    await eventually(async () => {
      const servers = this.#cluster.servers.filter(({ process }) => process.running);
      const programs = servers.map(({ process }) => programOf(readFileSync(`/proc/${process.pid}/cmdline`, 'utf8')));
      expect(programs, 'the servers').toEqual([builds.servers.flotilla]);
      for (const host of Object.values(this.#cluster.machines)) {
        const cmdline = await host.read(`/proc/${await host.pid(AGENT_UNIT)}/cmdline`);
        expect(programOf(cmdline), `the agent of ${host.name}`).toEqual(builds.agents.flotilla);
      }
    });
  }
}
