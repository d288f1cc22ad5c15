import { timestamp } from '../../crd/conditions.ts';
import type { Scheduling } from '../../crd/unit.ts';
import type { ValidUnit } from '../state/unit-view.ts';

const KEPT = 10;

type History = NonNullable<Scheduling['history']>;

/** The stored history, ending in the spec's revision. */
export function historyOf({ status, compiled }: ValidUnit, date: Date): History {
  const { history, lastGoodRevision } = status?.scheduling ?? {};
  // A leader of an earlier version kept none, but there is a revision to go back to.
  const known = history ?? (lastGoodRevision === undefined ? [] : extended([], lastGoodRevision, date));
  return extended(known, compiled.revisionName, date);
}

function extended(history: History, revision: string, date: Date): History {
  const last = history.at(-1);
  if (last?.revision === revision) return history;
  const entry = { number: (last?.number ?? 0) + 1, revision, time: timestamp(date) };
  return [...history.filter((each) => each.revision !== revision), entry].slice(-KEPT);
}
