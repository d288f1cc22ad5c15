import type { Assignment } from '../../crd/assignment.ts';
import { restartsWith, serviceOfSocket } from '../../unit/ties.ts';
import { requiredUnits } from '../../unit/traits.ts';
import { isJob, unitsNamed } from '../../unit/workload.ts';
import { MultiMap } from '../state/multimap.ts';
import { isUp, type Lookup } from './effect.ts';

/** The units that these restarts take along, each with the reason. `staying` are all on one machine. */
export function takenAlong(
  restarted: readonly string[],
  staying: readonly Assignment[],
  lookup: Lookup,
): Map<string, string> {
  const followers = new MultiMap<string>();
  const up = new Set<string>();
  const jobs = new Set<string>();
  for (const assignment of staying) {
    const { spec } = assignment;
    const { unitName: name } = spec;
    const workload = lookup.workload(spec.revision, spec);
    if (!workload) continue;
    if (isUp(assignment, workload)) up.add(name);
    if (isJob(workload)) jobs.add(name);
    const byOlderAgent = lookup.hasDrivers(spec.machine)
      ? []
      : [...requiredUnits(name, workload.entries), ...unitsNamed(workload, name, 'Service', 'Slice')];
    for (const leader of [...restartsWith(workload, name), ...byOlderAgent]) followers.add(leader, name);
    const service = serviceOfSocket(workload, name);
    if (service) followers.add(name, service);
  }

  const reasons = new Map<string, string>();
  // A job that runs again is started, not restarted. The set grows while it is walked.
  const reached = new Set(restarted.filter((name) => !jobs.has(name)));
  for (const leader of reached) {
    for (const name of followers.get(leader)) {
      if (reached.has(name) || !up.has(name)) continue;
      reached.add(name);
      reasons.set(name, `the restart of ${leader} takes it along`);
    }
  }
  return reasons;
}
