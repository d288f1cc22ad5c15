/** A Unit that is only loaded is either stopped, or there for its triggers. */
import { currentStatus } from '../../crd/assignment.ts';
import { isJob } from '../../unit/workload.ts';
import { healthOf, type Instance, isReady } from '../state/instance.ts';
import type { ValidUnit } from '../state/unit-view.ts';

/** Whether a change can do harm: it is launched, or a service that is there for its trigger. */
export function isInService(
  { desiredState, compiled }: ValidUnit,
  instances: readonly Instance[],
  halted: boolean,
): boolean {
  if (desiredState === 'launched' || isJob(compiled)) return desiredState === 'launched';
  return instances.some((instance) => {
    const { current, machine } = instance;
    if (!machine?.live || current?.spec.desiredState !== 'loaded') return false;
    const health = healthOf(instance);
    if (isReady(instance)) return health?.serving;
    // What it has not finished may be a stop, which is no rollout.
    const mayBeStopping = halted || current.spec.stop !== undefined || !machine.knowsChanges;
    const status = currentStatus(current.assignment);
    return !mayBeStopping || status?.outcome === 'Failed' || (status?.outcome === 'Pending' && health?.converged);
  });
}

/** Whether it is a job that waits for its timer, or for a request to run. */
export function isJobOnCall({ compiled, desiredState }: ValidUnit, instances: readonly Instance[]): boolean {
  const isOnCall = (instance: Instance): boolean => {
    const spec = instance.current?.spec;
    return spec?.desiredState === 'loaded' && (spec.stop === undefined || healthOf(instance)?.serving === true);
  };
  return isJob(compiled) && desiredState === 'loaded' && instances.some(isOnCall);
}
