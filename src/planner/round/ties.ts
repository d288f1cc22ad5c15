import type { LossPolicy } from '../../crd/unit.ts';
import type { Instance } from '../state/instance.ts';
import { isDisplaced } from '../state/machine-view.ts';
import { strictestPolicy } from './assignment-spec.ts';
import { isBindable } from './binding.ts';

/** What a MachineOf group asks of each of its members. */
export interface Ties {
  readonly policy: LossPolicy;
  /** The members that are bound to a host. */
  readonly bound: readonly Instance[];
  /** The machine ID of a host that has lost its name to another, and for which a member waits. */
  readonly awaitedHost: string | undefined;
}

export function tiesOf(group: readonly Instance[]): Ties {
  const waiting = group.find(
    (each) => isBindable(each) && each.current && each.machine && isDisplaced(each.current, each.machine),
  );
  return {
    policy: strictestPolicy(group),
    bound: group.filter(({ current }) => current?.spec.binding?.since !== undefined),
    awaitedHost: waiting?.current?.spec.binding?.machineID,
  };
}
