/**
 * Keeps two writers from both storing one systemd name. No transaction spans two Units, so each writer shows its claim
 * first and reads afterwards: at least one of them sees the other.
 *
 * - A new Unit is its own claim, and is deleted again if it has a rival.
 * - A stored Unit may be running, and an edit that was taken back would already have disturbed it. So an annotation
 *   announces the edit. A writer that meets an announcement removes it, which makes the edit lose its conditional
 *   write, and leaves nothing in the way if its author has died.
 */
import PQueue from 'p-queue';
import { sameJson } from '../crd/json.ts';
import { byAge, type Draft, keyOf, type Resource } from '../crd/resource.ts';
import { againAfterRaces, lostRace, type Store } from '../store/store.ts';
import { templateOf } from '../unit/name.ts';
import { type Change, Refusal } from './changes.ts';
import { without } from './fields.ts';
import { CLAIMING } from './ownership.ts';
import { claimsMore, clashes, systemdNameOf } from './unit-names.ts';

/** How often a writer looks again before it stops waiting for the other to give way. Both giving way is safe too. */
const PATIENCE = 8;

export const CONCURRENT_WRITES = 16;

/** Whether the planned edits may be written now. If not, the store is to be read again. */
export async function clearEdits(
  store: Store,
  changes: readonly Change[],
  stored: readonly Resource[],
  round: number,
  signal: AbortSignal,
): Promise<boolean> {
  const edits = changes.flatMap(({ before, after }) =>
    before && after && claimsMore(before, after) ? { before, after } : [],
  );
  const unannounced = edits.filter(({ before, after }) => announcedBy(before) !== familyOf(after));
  const announcements = unannounced.map(
    ({ before, after }) =>
      () =>
        announce(store, before, familyOf(after), signal),
  );
  await new PQueue({ concurrency: CONCURRENT_WRITES }).addAll(announcements);
  if (unannounced.length > 0) return false;
  const own = new Set(edits.map(({ before }) => before));
  const others = stored.filter((each) => !own.has(each));
  const rivals = announcing(
    others,
    edits.map(({ after }) => after),
  );
  const yields = rivals.some((rival) => [...own].every((each) => byAge(rival, each) < 0));
  return !(yields && round <= PATIENCE) && (await silence(store, rivals, signal));
}

/** Deletes those of the Units just `created` that have a rival which was not there `before`, and says why. */
export async function withdrawRivalled(
  store: Store,
  created: readonly Draft[],
  before: readonly Resource[],
  signal: AbortSignal,
): Promise<Map<string, Refusal>> {
  const judged = new Set(before.map(versionOf));
  const specs = new Map(created.map((each) => [keyOf(each), each.spec]));
  const isOurs = (unit: Resource): boolean => specs.has(keyOf(unit)) && sameJson(unit.spec, specs.get(keyOf(unit)));
  const withdrawn = new Map<string, Refusal>();
  for (let look = 1; created.length > 0; look++) {
    const { items } = await store.list('Unit', {}, signal);
    const contests = [...clashes(items.filter((each) => !judged.has(versionOf(each))))].flatMap(([name, units]) => {
      const [ours, rival] = [units.find(isOurs), units.find((each) => !isOurs(each))];
      return ours && rival ? { name, ours, rival } : [];
    });
    // The scheduler runs the older Unit, so it is the younger that gives way at once.
    const lost = contests.filter(({ ours, rival }) => look > PATIENCE || byAge(rival, ours) < 0);
    for (const { name, ours, rival } of lost) {
      await remove(store, ours, signal);
      const why = `the systemd name ${name} is taken by ${keyOf(rival)}, which was written at the same time`;
      withdrawn.set(keyOf(ours), new Refusal(`${keyOf(ours)} is not stored: ${why}`));
    }
    if (lost.length < contests.length) continue;
    const kept = created.filter((each) => !withdrawn.has(keyOf(each)));
    if (await silence(store, announcing(items, kept), signal)) break;
  }
  return withdrawn;
}

/** The name that a Unit is about to take. A template and its instances count as one. */
export function announcedBy({ metadata }: Draft): string | undefined {
  return metadata.annotations?.[CLAIMING];
}

export function familyOf(unit: Draft): string {
  const name = systemdNameOf(unit) ?? '';
  return templateOf(name) ?? name;
}

function announcing(stored: readonly Resource[], claimants: readonly Draft[]): Resource[] {
  const families = new Set<string | undefined>(claimants.map(familyOf));
  return stored.filter((each) => families.has(announcedBy(each)));
}

/** False if one of them has changed meanwhile, and may have taken its name. */
async function silence(store: Store, rivals: readonly Resource[], signal: AbortSignal): Promise<boolean> {
  for (const rival of rivals) if (!(await announce(store, rival, undefined, signal))) return false;
  return true;
}

async function announce(store: Store, unit: Resource, name: string | undefined, signal: AbortSignal): Promise<boolean> {
  const annotations = { ...without(unit.metadata.annotations, [CLAIMING]), ...(name && { [CLAIMING]: name }) };
  try {
    await store.update(unit, { annotations }, signal);
    return true;
  } catch (error) {
    if (lostRace(error)) return false;
    throw error;
  }
}

function remove(store: Store, unit: Resource, signal: AbortSignal): Promise<void> {
  return againAfterRaces(async () => {
    const current = await store.get('Unit', unit.metadata.name, signal);
    if (current?.metadata.uid === unit.metadata.uid) await store.delete(current, signal);
  });
}

function versionOf({ metadata }: Resource): string {
  return `${metadata.uid}/${metadata.generation}`;
}
