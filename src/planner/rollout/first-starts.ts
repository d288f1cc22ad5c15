import { type Instance, isUnstarted } from '../state/instance.ts';

/** For `paceCreate`: tells whether an instance was started before any of the others began to wait for its start. */
export function startedEarlier(instances: readonly Instance[]): (instance: Instance) => boolean {
  let waitingSince: number | undefined;
  for (const each of instances) {
    const since = isUnstarted(each) ? each.current?.triedSince : undefined;
    if (since !== undefined) waitingSince = Math.min(since, waitingSince ?? since);
  }
  return ({ current }) => current !== undefined && waitingSince !== undefined && current.triedSince < waitingSince;
}
