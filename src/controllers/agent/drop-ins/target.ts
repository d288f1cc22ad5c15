/** What the state of a unit of the host's own means for a drop-in. */
import { basename } from 'node:path/posix';
import { isActive } from '../../../crd/health.ts';
import { awaitsRetry, isDown, type Traits, type UnitState } from '../../../systemd/systemd.ts';
import { isTemplate, splitUnitName } from '../../../unit/name.ts';
import { causeOfEnd } from '../run/cause.ts';
import { failed, pending, ready, type StatusUpdate } from '../state/reasons.ts';
import type { TrackedRecord } from '../state/records.ts';
import { isLooping } from '../state/vitals.ts';
import { ofProbes, READY } from '../status/derive.ts';

export interface Target extends Traits {
  readonly name: string;
  readonly state: UnitState;
  /** The agent has put it there itself. */
  readonly managed: boolean;
}

/** Why the drop-in at this path cannot be given to it. */
export function unfitness({ name, state, managed, dropIns }: Target, path: string): StatusUpdate | undefined {
  if (managed) return failed('NoTarget', `${name} is a Unit of Flotilla's; put these settings into that`);
  if (state.loadState === 'not-found') return failed('NoTarget', `this host has no ${name}`);
  if (state.loadState === 'masked') return failed('NoTarget', `${name} is masked on this host`);
  if (state.id !== name) return failed('NoTarget', `${name} is an alias here; name ${state.id} instead`);
  const namesake = dropIns.find((each) => each !== path && basename(each) === basename(path));
  return namesake
    ? failed('NameTaken', `this host has ${namesake}, and one of the two would hide the other`)
    : undefined;
}

/**
 * Whether a change restarts it. What the host has not started stays so, and a job is not run again. A restart of a
 * socket, mount, slice or target would reach other units, and that of a template all its instances.
 */
export function isRestartable({ name, state, oneshot }: Target): boolean {
  if (isTemplate(name) || !['service', 'timer', 'path'].includes(splitUnitName(name).type)) return false;
  if (state.job === 'stop') return false;
  return oneshot ? isActive(state) : !isDown(state) || state.activeState === 'failed';
}

export function loadFailure({ name, state: { loadState } }: Target): string | undefined {
  const bad = loadState === 'bad-setting' || loadState === 'error';
  return bad
    ? `systemd cannot load ${name} (${loadState}); a second ExecStart= needs an empty one before it`
    : undefined;
}

/** The status of a drop-in that is in force. */
export function healthOf({ run, vitals }: TrackedRecord, target: Target): StatusUpdate {
  const { name, state, oneshot, onDemand } = target;
  const idle = ready('Idle', `${name} does not run; it has the drop-in when it next starts`);
  const unloadable = loadFailure(target);
  if (unloadable) return failed('BadUnitFile', unloadable);
  if (state.loadState !== 'loaded') return failed('NoTarget', `systemd has ${name} as ${state.loadState}`);
  if (isLooping(vitals)) return failed('CrashLoop', `${name} keeps failing: ${vitals.crashes?.cause.message}`);
  if (isActive(state) && state.job !== 'restart' && state.job !== 'stop') return ofProbes(vitals) ?? READY;
  if (awaitsRetry(state))
    return pending('Restarting', `${name}: ${causeOfEnd(state).message}; systemd will restart it`);
  if (!isDown(state))
    return oneshot ? READY : pending('Starting', `${name} is ${state.activeState} (${state.subState})`);
  if (state.activeState === 'failed') {
    const ranWithout = oneshot && state.invocationID === run.invocation;
    return ranWithout ? idle : failed('Failed', `${name} has failed: ${causeOfEnd(state).message}`);
  }
  const isMissed =
    vitals.probing?.readinessProbe || (run.phase === 'running' && !onDemand && !oneshot && !isTemplate(name));
  return isMissed ? pending('Stopped', `${name} is not running`) : idle;
}
