/** Whether a unit does its job, judged by the hosts alone: their processes, their answers and their history. */
import type { FakeHost } from '../support/fake-host.ts';
import { CURRENT } from './agent-version.ts';
import type { Story } from './story.ts';
import type { ProcessEvent, SimulatedMachine, World } from './world.ts';

const SIGTERM = 15;
/** So many crashes in a row are a loop. */
const LOOP = 3;

export const endedByItself = ({ exit }: ProcessEvent) => exit !== undefined && exit.status !== SIGTERM;
export const isCrash = (event: ProcessEvent) => endedByItself(event) && event.exit.status !== 0;

export function endsOf({ history }: World, unit: string, machine: string) {
  return history.filter((event) => event.type === 'stop' && event.unit === unit && event.machine === machine);
}

export function meetsCondition({ files }: FakeHost, content: string) {
  return [...content.matchAll(/ConditionPathExists=(.*)/g)].every(([, path]) => files.peek(path) !== undefined);
}

/** It has a process, or has ended well and will be started again. */
export function isAtWork({ systemd }: FakeHost, unit: string) {
  const { subState, result } = systemd.inMemory(unit) ?? {};
  return systemd.processes.has(unit) || (subState === 'auto-restart' && result === 'success');
}

export function isFrozen({ systemd }: FakeHost, unit: string) {
  return systemd.frozen.has(systemd.processes.get(unit)?.invocationID);
}

/**
 * The unit file with which it keeps crashing here. Only crashes count that an agent was there to see, and release
 * 0.1.0 sees none.
 */
export function loopingContent(story: Story, { name, host, version }: SimulatedMachine, unit: string) {
  const { behaviour, definition } = host.systemd.inMemory(unit) ?? {};
  if (!behaviour?.exit?.status || version !== CURRENT) return undefined;
  const seen = endsOf(story.world, unit, name)
    .slice(-LOOP)
    .filter((end) => isCrash(end) && end.content === definition.content && end.at > story.faultEndOf(name));
  return seen.length === LOOP ? definition.content : undefined;
}

/** Why this host's copy of a service does not do its job, if it does not. */
export function flawOf(story: Story, machine: SimulatedMachine, unit: string) {
  const { host, version } = machine;
  const { behaviour, subState } = host.systemd.inMemory(unit) ?? {};
  if (loopingContent(story, machine, unit)) return 'keeps crashing';
  if (version !== CURRENT && subState === 'auto-restart') return undefined;
  if (!isAtWork(host, unit)) return 'does not run';
  if (isFrozen(host, unit)) return 'is frozen';
  return behaviour.listens?.status >= 400 ? `answers ${behaviour.listens.status}` : undefined;
}

export function serversOf(story: Story, unit: string) {
  return [...story.world.machines.values()].filter((machine) => !flawOf(story, machine, unit));
}
