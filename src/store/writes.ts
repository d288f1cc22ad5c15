/** What each write makes of an object, for stores that have no API server to decide it. */
import { timestamp } from '../crd/conditions.ts';
import { isRecord, sameJson } from '../crd/json.ts';
import { type Draft, objectName, type Resource } from '../crd/resource.ts';
import { type Edit, StoreError } from './store.ts';

/** The machine whose partition holds this object, if its kind has partitions. */
export function partitionOf({ kind, metadata, spec }: Draft): string | undefined {
  if (kind === 'Machine') return metadata.name;
  return kind === 'Assignment' && isRecord(spec) && typeof spec.machine === 'string' ? spec.machine : undefined;
}

/** The caller sets the resourceVersion once the write has one. */
export function created(draft: Draft, uid: string, now: Date): Resource {
  const { apiVersion, kind, metadata, spec } = draft;
  const names = kind === 'Assignment' ? [metadata.name, partitionOf(draft)] : [metadata.name];
  for (const name of names) {
    const problem = objectName.safeParse(name).error?.issues[0]?.message;
    if (problem) throw new StoreError('Invalid', `${kind} name ${JSON.stringify(name)}: ${problem}`);
  }
  return {
    apiVersion,
    kind,
    metadata: Object.assign({}, metadata, {
      uid,
      resourceVersion: '',
      generation: 1,
      creationTimestamp: timestamp(now),
    }),
    spec,
  };
}

export function edited(current: Resource, edit: Edit): Resource {
  const { metadata } = current;
  const { spec = current.spec, labels = metadata.labels, annotations = metadata.annotations } = edit;
  const changed = !sameJson(spec, current.spec);
  const generation = (metadata.generation ?? 1) + (changed ? 1 : 0);
  const next = { ...current, metadata: { ...metadata, labels, annotations, generation }, spec };
  if (partitionOf(next) !== partitionOf(current)) {
    throw new StoreError('Invalid', `${current.kind} ${metadata.name}: spec.machine is immutable`);
  }
  if (changed && current.kind === 'Revision') throw new StoreError('Invalid', `Revision ${metadata.name} is immutable`);
  return next;
}

export function atVersion(object: Resource, resourceVersion: string): Resource {
  // As in `decode`, a spread would cost a hidden class for each object.
  return { ...object, metadata: Object.assign({}, object.metadata, { resourceVersion }) };
}

export function raceError(code: 'AlreadyExists' | 'Conflict' | 'NotFound', { kind, metadata }: Draft): StoreError {
  const what = {
    AlreadyExists: 'already exists',
    Conflict: 'was changed by another writer',
    NotFound: 'does not exist',
  };
  return new StoreError(code, `${kind} ${metadata.name} ${what[code]}`);
}
