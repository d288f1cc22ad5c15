/** What must happen to a unit that runs before its files may be replaced. */
import { sameJson } from '../../../crd/json.ts';
import { isBetweenRestarts, isUp, type UnitState } from '../../../systemd/systemd.ts';
import { changeOf } from '../../../unit/change.ts';
import { isTemplate } from '../../../unit/name.ts';
import { isJob, parseWorkload } from '../../../unit/workload.ts';
import { isLaunched, nameOf, type UnitRecord } from '../state/records.ts';
import { hasComeBack } from '../state/stopping.ts';

/**
 * - `finish`: a job runs, and systemd would lose its place among the commands.
 * - `stop`: it must end under the old definition, and not start again by itself.
 * - `restart`: the same, but it starts again once the files have changed, or else under the old ones.
 */
export type Changeover = 'finish' | 'stop' | 'restart';

export function changeoverOf(record: UnitRecord, next: UnitRecord, state: UnitState): Changeover | undefined {
  const [from, to] = [parseWorkload(record.revision), parseWorkload(next.revision)];
  const { spec } = next.assignment;
  if (from.digest === to.digest || !isUp(state) || isTemplate(nameOf(record))) return undefined;
  const unwanted = record.run.launched && !isLaunched(spec);
  if (isJob(from) && !unwanted) return isBetweenRestarts(state) ? undefined : 'finish';
  // Under a staged revision the old definition is gone already. And a unit that cannot be held is not stopped for ever.
  const escaped = record.stopping?.forFiles === true && hasComeBack(record.stopping, state);
  if (record.run.digest !== from.digest || escaped) return undefined;
  const change = changeOf(next.run, spec, to);
  // A program opens the rest of its artifact as it goes, and must not find the next version there.
  const overwritable =
    from.driver.mayOverwrite(from.entries, to.entries) && sameJson(from.revision.artifacts, to.revision.artifacts);
  if (!change || change.staged || overwritable) return undefined;
  if (change.action === 'rerun') return 'stop';
  if (change.action !== 'restart' && change.action !== 'rearm') return undefined;
  return unwanted ? 'stop' : 'restart';
}

/** Whether a run of this job is under way, or about to be. */
export function isMidRun({ revision }: UnitRecord, state: UnitState): boolean {
  return isJob(parseWorkload(revision)) && (state.job === 'start' || (isUp(state) && !isBetweenRestarts(state)));
}
