import { findCondition } from '../../crd/conditions.ts';
import { validUnitHealth } from '../../crd/health.ts';
import type { Caches } from '../../runtime/caches.ts';
import type { UnitFigures } from '../../runtime/context.ts';

/** What each Unit's stored status says, so that the metrics agree with every other reader. */
export function* unitFigures(units: Caches['units']): Generator<UnitFigures> {
  for (const unit of units.names()) {
    const object = units.get(unit);
    const ready = object !== undefined && validUnitHealth(object).state === 'ready';
    const available = findCondition(object?.status, 'Available')?.status ?? 'Unknown';
    // An invalid Unit's status keeps the counts from before, which nobody updates.
    if (!object?.status || available === 'Unknown') {
      yield { unit, ready };
      continue;
    }
    const { desired, serving, restarts, runningSince, lastRun, lastSuccessTime = '' } = object.status;
    yield {
      unit,
      ready,
      available: available === 'True',
      desired,
      serving,
      restarts,
      runUnderway: runningSince || lastRun ? runningSince !== undefined : undefined,
      lastRunFailed: lastRun && lastRun.result === 'Failed',
      lastSuccessSeconds: Date.parse(lastSuccessTime) / 1000 || undefined,
    };
  }
}
