/** Which revision a Unit can fall back on. */

import { timestamp } from '../../crd/conditions.ts';
import { isRotation } from '../../crd/secret.ts';
import type { Scheduling } from '../../crd/unit.ts';
import { isJob } from '../../unit/workload.ts';
import { countOf, type Instance } from '../state/instance.ts';
import type { ValidUnit } from '../state/unit-view.ts';

export type LastGood = Pick<Scheduling, 'lastGoodRevision' | 'probation'>;

/** A crash loop may take longer to show than `minReadySeconds`. */
const PROBATION_MS = 600_000;

/** As stored, unless that revision has turned out to be in a crash loop. */
export function lastGoodOf(
  { status, spec, compiled }: ValidUnit,
  instances: readonly Instance[],
  date: Date,
): LastGood {
  const { lastGoodRevision = adoptedRevision(compiled.revisionName, instances), probation } = status?.scheduling ?? {};
  const loops = ({ current, machine }: Instance): boolean => {
    const { reason, revision, secretsVersion } = (machine?.live && current?.assignment.status) || {};
    return (
      reason === 'CrashLoop' && revision === lastGoodRevision && !isRotation(probation?.secretsVersion, secretsVersion)
    );
  };
  const tolerated = (): boolean =>
    instances.filter(loops).length <= Math.min(spec.update?.maxFailed ?? 0, countOf(instances) - 1);
  if (!probation || spec.suspend || !isOnProbation(status?.scheduling, date) || !instances.some(loops) || tolerated())
    return { lastGoodRevision, probation };
  const { previous, earlier } = probation;
  const unproven = previous !== undefined && earlier !== undefined;
  return {
    lastGoodRevision: previous,
    probation: unproven ? { revision: previous, previous: earlier, until: probationEnd(date) } : undefined,
  };
}

/** A new store has no history, but what the hosts ran before it is what canaries are held against. */
function adoptedRevision(wanted: string, instances: readonly Instance[]): string | undefined {
  return instances.find(({ current }) => current?.spec.adopted && current.spec.revision !== wanted)?.current?.spec
    .revision;
}

function probationEnd(date: Date): string {
  return timestamp(new Date(date.getTime() + PROBATION_MS));
}

export function promoted(
  good: LastGood,
  { compiled }: ValidUnit,
  secretsVersion: string | undefined,
  date: Date,
): LastGood {
  const { revisionName: revision } = compiled;
  const { lastGoodRevision: previous } = good;
  if (previous === revision) return good;
  const earlier = isOnProbation(good, date) ? (good.probation?.earlier ?? good.probation?.previous) : undefined;
  const probation = { revision, previous, earlier, secretsVersion, until: probationEnd(date) };
  return { lastGoodRevision: revision, probation: isJob(compiled) ? undefined : probation };
}

/** An older leader keeps the field as it finds it, so it may be about another revision. */
export function isOnProbation({ lastGoodRevision, probation }: Scheduling = {}, date: Date): boolean {
  return (
    probation !== undefined && probation.revision === lastGoodRevision && Date.parse(probation.until) > date.getTime()
  );
}
