import { isDeclared, MachineKind, SELF_REGISTERED } from '../crd/machine.ts';
import { type Draft, decode, type Resource, specOf } from '../crd/resource.ts';
import { compareObjects, userPart } from './changes.ts';
import { without } from './fields.ts';
import { ONE_OFF } from './ownership.ts';

/** Requests that are carried out once. Restoring a backup must not make them again. */
const MACHINE_REQUESTS = ['leave', 'acceptStore', 'rebalance'];

/** What users declared, as they could have written it. */
export function exportObjects(stored: readonly Resource[]): Draft[] {
  return stored.filter(isWorthKeeping).map(manifestOf).sort(compareObjects);
}

function isWorthKeeping(object: Resource): boolean {
  if (object.kind !== 'Machine') return true;
  const machine = decode(MachineKind, object);
  return !machine.valid || isDeclared(machine.object);
}

function manifestOf(object: Resource): Draft {
  const { name, labels, annotations } = object.metadata;
  return userPart({
    ...object,
    metadata: { name, labels: without(labels, [SELF_REGISTERED]), annotations: without(annotations, ONE_OFF) },
    spec: object.kind === 'Machine' ? without(specOf(object), MACHINE_REQUESTS) : object.spec,
  });
}
