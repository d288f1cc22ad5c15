/** What scenarios on real hosts look at. Wherever a host can be asked, the answer comes from it and not from the store. */
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { findCondition } from '../../src/crd/conditions.ts';
import type { UnitSpec, UnitStatus } from '../../src/crd/unit.ts';
import { withUnitSuffix } from '../../src/unit/name.ts';
import { type Cluster, type Server, unitManifest } from './cluster.ts';
import type { ClusterMachine } from './cluster-machine.ts';
import { eventually } from './eventually.ts';
import { requires } from './tools.ts';

/** The gate of a suite on real hosts. */
export function canRunHosts(...programs: string[]): boolean {
  return requires('root', 'systemd', 'ip', 'nsenter', 'pgrep', ...programs);
}

const startsFile = (cluster: Cluster): string => join(cluster.folder, 'starts');

/** A shell command that adds a line to the record that `starts` reads. */
export function recordStart(cluster: Cluster, version = 'v1'): string {
  return `echo %n %H ${version} >>${startsFile(cluster)}`;
}

/** An idle service that records each of its starts. */
export function service(cluster: Cluster, version = 'v1', more = ''): string {
  return `[Service]\nExecStartPre=/bin/sh -c '${recordStart(cluster, version)}'\nExecStart=/bin/sleep infinity\n${more}`;
}

export interface Start {
  unit: string;
  machine: string;
  version: string;
}

/** Every recorded start of the units whose names begin like this, in order. */
export function starts(cluster: Cluster, prefix = ''): Start[] {
  return linesOf(startsFile(cluster))
    .map(([unit, hostname, version]) => ({ unit, machine: machineOfHostname(hostname), version }))
    .filter(({ unit }) => unit.startsWith(prefix));
}

export function linesOf(file: string): string[][] {
  const complete = existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : [];
  return complete.map((line) => line.split(' '));
}

export function machineOfHostname(hostname: string): string {
  return hostname.slice(0, hostname.lastIndexOf('-'));
}

function responsiveHosts(cluster: Cluster): ClusterMachine[] {
  return Object.values(cluster.machines).filter(({ responsive }) => responsive);
}

export interface Copy {
  unit: string;
  machine: string;
  pid: number;
}

/** The active units that match, on every host that can answer. */
export async function running(cluster: Cluster, ...globs: string[]): Promise<Copy[]> {
  const onHost = async (host: ClusterMachine): Promise<Copy[]> => {
    const output = await host.systemctl('show', '--state=active', '--property=Id,MainPID', '--', ...globs);
    return output.split('\n\n').flatMap((block) => {
      const unit = /^Id=(.*)/m.exec(block)?.[1];
      return unit ? [{ unit, machine: host.name, pid: Number(/^MainPID=(.*)/m.exec(block)?.[1] ?? 0) }] : [];
    });
  };
  const copies = (await Promise.all(responsiveHosts(cluster).map(onHost))).flat();
  return copies.sort((a, b) => `${a.unit} ${a.machine}`.localeCompare(`${b.unit} ${b.machine}`));
}

/** The machine of each active copy of a unit, sorted. `web@` stands for every instance. */
export async function machinesOf(cluster: Cluster, unit: string): Promise<string[]> {
  const glob = unit.endsWith('@') ? `${unit}*` : withUnitSuffix(unit);
  const onHost = async (host: ClusterMachine) => (await host.activeUnits(glob)).map(() => host.name);
  return (await Promise.all(responsiveHosts(cluster).map(onHost))).flat().sort();
}

/** Waits until exactly one host runs the unit, and not the one that it should have left. */
export function hostOf(cluster: Cluster, unit: string, left?: ClusterMachine): Promise<ClusterMachine> {
  return eventually(async () => {
    const machines = await machinesOf(cluster, unit);
    expect(machines, `machines that run ${unit}`).toHaveLength(1);
    expect(machines[0], `the machine that runs ${unit}`).not.toBe(left?.name);
    return cluster.machines[machines[0]];
  });
}

/** A Unit's or a Machine's Ready condition, as `STATUS REASON: MESSAGE`. */
export async function readiness(cluster: Cluster, kind: 'units' | 'machines', name: string): Promise<string> {
  const { status } = JSON.parse(await cluster.flotilla('get', kind, name, '-o', 'json'));
  const ready = findCondition(status, 'Ready');
  return `${ready?.status} ${ready?.reason}: ${ready?.message}`;
}

export async function untilUnit(cluster: Cluster, name: string, pattern: RegExp): Promise<void> {
  await eventually(async () => expect(await readiness(cluster, 'units', name)).toMatch(pattern), { intervalMs: 250 });
}

export async function untilLost(cluster: Cluster, { name }: ClusterMachine): Promise<void> {
  await eventually(async () => expect(await readiness(cluster, 'machines', name)).toMatch(/^(False|Unknown)/), {
    intervalMs: 250,
  });
}

/** Kills the agent, starts it again, and waits until it is back at work. */
export async function crashAgent(cluster: Cluster, host: ClusterMachine): Promise<void> {
  await host.killAgent();
  const logged = cluster.agentLog(host.name).length;
  await host.startAgent();
  await eventually(() => expect(cluster.agentLog(host.name).slice(logged)).toContain("holding the machine's Lease"));
}

/** The running server that last became the leader. */
export function leader(cluster: Cluster): Promise<Server> {
  const leads = ({ process }: Server): boolean =>
    process.running && process.stderr.match(/"(no longer )?leading"/g)?.at(-1) === '"leading"';
  return eventually(() => cluster.servers.find(leads) ?? false);
}

/** The unit files, drop-ins, links and delivered files on a host that are not its own. */
export async function leftovers(host: ClusterMachine): Promise<string[]> {
  const folders = ['/run/systemd/system', '/etc/systemd/system', '/var/lib/flotilla/files'];
  const { stdout } = await host.attempt('find', ...folders, '-mindepth', '1', '!', '-name', '*.target.wants');
  return stdout.split('\n').filter((path) => path && !/flotilla-agent|systemd-journald|dbus/.test(path));
}

/** Deletes every Unit, waits until the hosts are clean, and forgets the recorded starts. */
export async function deleteEverything(cluster: Cluster): Promise<void> {
  await cluster.flotilla('delete', '--all');
  for (const host of responsiveHosts(cluster)) {
    await eventually(async () => expect(await leftovers(host)).toEqual([]));
  }
  rmSync(startsFile(cluster), { force: true });
}

export async function unitStatus(cluster: Cluster, name: string): Promise<UnitStatus> {
  return JSON.parse(await cluster.flotilla('get', 'units', name, '-o', 'json')).status;
}

/** A Unit with replicas. */
export function template(name: string, spec: UnitSpec): string {
  return unitManifest(name, { unitName: `${name}@.service`, ...spec });
}

/** The versions with which the units whose names begin like this have started, in order. */
export function versionsOf(cluster: Cluster, prefix: string): string[] {
  return starts(cluster, prefix).map(({ version }) => version);
}
