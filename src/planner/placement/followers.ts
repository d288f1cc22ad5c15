import type { Round } from '../round/round.ts';
import { type Instance, isDown, type PendingReason } from '../state/instance.ts';
import { selectorFailure } from './selectors.ts';

/**
 * A follower that its own new rules take off the machine keeps its Unit's pace only while its target is there.
 * Those that go `along` with the target are not left behind.
 */
export function awaitFollower(
  round: Round,
  instance: Instance,
  along?: ReadonlySet<string>,
): PendingReason | undefined {
  const { name, machine } = instance;
  if (!machine?.live || isDown(instance)) return undefined;
  for (const { spec, retired, takesRoom } of machine.followers.get(name)) {
    const follower = !retired && takesRoom && !along?.has(spec.unitName) ? round.state.units.get(spec.unit) : undefined;
    const rules = follower?.valid ? follower.compiled.instances.get(spec.unitName) : undefined;
    if (!rules || !selectorFailure(rules, machine)) continue;
    round.planOf(instance).awaits.add(spec.unit);
    return { reason: 'RollingOut', message: `waits for its follower ${spec.unitName} to leave ${machine.name}` };
  }
  return undefined;
}
