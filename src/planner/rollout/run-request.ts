/** `flotilla run`: hands a request to each instance of a loaded job once, and collects the answers. */
import { RUN_FEATURE } from '../../crd/features.ts';
import { isAnswered, type RunRequest } from '../../crd/runs.ts';
import { isJob } from '../../unit/workload.ts';
import type { Instance } from '../state/instance.ts';
import type { ValidUnit } from '../state/unit-view.ts';

/** The request to hand to this instance now. Once all have had it, no later Assignment gets it, so it never repeats. */
export function runToHand({ unit, machine }: Instance, revision: string): string | undefined {
  const ready = machine?.live && !hasOlderAgent({ machine }) && revision === unit.compiled.revisionName;
  return ready && isOpen(unit) && !whyNotRunnable(unit) ? unit.run : undefined;
}

function isOpen({ run, status }: ValidUnit): boolean {
  return status?.runRequest?.token !== run || status?.runRequest?.state === 'Waiting';
}

function whyNotRunnable({ compiled, desiredState, spec }: ValidUnit): string | undefined {
  if (!isJob(compiled) || desiredState !== 'loaded') return 'the Unit is not a job that is loaded';
  return spec.suspend ? 'the Unit is suspended' : undefined;
}

/** Such an agent neither takes requests nor records runs, so it would never clear a failure. */
export function hasOlderAgent({ machine }: Pick<Instance, 'machine'>): boolean {
  return machine?.live === true && !machine.facts.features.includes(RUN_FEATURE);
}

export function reportRunRequest(unit: ValidUnit, instances: readonly Instance[]): RunRequest | undefined {
  const { run: token, status } = unit;
  if (token === undefined || (status?.runRequest?.token === token && isAnswered(status.runRequest)))
    return status?.runRequest;
  const obstacle = whyNotRunnable(unit) ?? (instances.length === 0 ? 'the Unit has no instance' : undefined);
  if (obstacle) return { token, state: 'Failed', message: obstacle };
  const answers = instances.map((instance) => answerOf(instance, token));
  const firstIn = (state: RunRequest['state']): RunRequest | undefined => answers.find((each) => each.state === state);
  return firstIn('Waiting') ?? firstIn('Started') ?? firstIn('Failed') ?? answers[0];
}

function answerOf(instance: Instance, token: string): RunRequest {
  const { name, unit, current, machine } = instance;
  const say = (state: RunRequest['state'], message: string | undefined, exitStatus?: number): RunRequest => ({
    token,
    state,
    message: `${name}${machine ? ` on ${machine.name}` : ''}: ${message}`,
    exitStatus,
  });
  const answer = current?.assignment.status?.runRequest;
  if (answer?.token === token && isAnswered(answer)) return say(answer.state, answer.message, answer.exitStatus);
  if (machine?.lost) return say('Failed', 'its machine is lost');
  if (current?.spec.run === token)
    return say('Started', answer?.token === token ? 'it is running' : 'it is about to run');
  if (!isOpen(unit)) return say('Failed', 'it left its machine before the run had ended');
  if (hasOlderAgent(instance)) return say('Failed', 'its agent is too old to run a job on request');
  return say('Waiting', instance.pending?.message ?? 'it is not loaded with the present revision yet');
}
