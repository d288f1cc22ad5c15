/** Objects without what a caller may not see. They still pass their schemas, so that every command can show them. */

import { without } from '../../apply/fields.ts';
import { KUBECTL_LAST_APPLIED, REDACTED } from '../../crd/annotations.ts';
import { withoutCredentials } from '../../crd/credentials.ts';
import { isRecord, sameJson } from '../../crd/json.ts';
import { KINDS } from '../../crd/kinds.ts';
import { type KindName, type Resource, specOf } from '../../crd/resource.ts';
import { partitionOf } from '../../store/writes.ts';
import type { View } from './confinement.ts';

type Mask = (value: unknown) => unknown;

const hidden: Mask = () => '(hidden)';
const address: Mask = (url) => withoutCredentials(String(url));

/** Masks these fields, where they are present. */
function fields(masks: Readonly<Record<string, Mask>>): Mask {
  return (value) => {
    if (!isRecord(value)) return value;
    const masked = Object.entries(masks).flatMap(([key, mask]) => (key in value ? [[key, mask(value[key])]] : []));
    return { ...value, ...Object.fromEntries(masked) };
  };
}

/** Masks every item of a list or a map. */
function each(mask: Mask): Mask {
  return (value) => {
    if (Array.isArray(value)) return value.map(mask);
    return isRecord(value) ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mask(item)])) : value;
  };
}

const headers = each(fields({ value: hidden }));
const probe = fields({ httpGet: fields({ httpHeaders: headers }) });
const assignment = fields({ sealed: hidden });
const workload = fields({
  files: each(hidden),
  hostFiles: each(fields({ content: hidden })),
  secrets: each(fields({ age: () => '-----BEGIN AGE ENCRYPTED FILE----- hidden -----END AGE ENCRYPTED FILE-----' })),
  artifacts: each(fields({ url: address, headers })),
  readinessProbe: probe,
  livenessProbe: probe,
});

const SPECS: Readonly<Record<KindName, Mask>> = {
  Unit: workload,
  Revision: workload,
  Assignment: assignment,
  Source: fields({ repo: address }),
  Machine: fields({}),
  Lease: fields({}),
};

const status = fields({ agent: fields({ hold: fields({ unadopted: each(assignment) }) }) });

export function inView(view: View, object: Resource): Resource {
  return view === 'whole' ? object : view === 'redacted' ? redacted(object) : outline(object);
}

/** Parsing drops the fields of newer versions, which may be confidential. Of an invalid spec nothing is known. */
export function redacted(object: Resource): Resource {
  const { kind, metadata } = object;
  const known = KINDS[kind].spec.safeParse(object.spec ?? {});
  const unreadable = kind === 'Assignment' ? { machine: partitionOf(object) } : hidden(object.spec);
  const spec = known.success ? SPECS[kind](known.data) : unreadable;
  const annotations = {
    ...without(metadata.annotations, [KUBECTL_LAST_APPLIED]),
    ...(!sameJson(spec, object.spec ?? {}) && { [REDACTED]: 'true' }),
  };
  return { ...object, metadata: { ...metadata, annotations }, spec, status: status(object.status) };
}

/** Of another machine's Assignment, what tells an agent whether its own copy may start. */
function outline(object: Resource): Resource {
  const { apiVersion, kind, metadata } = object;
  const { machine, unit, unitName, desiredState, onMachineLoss, succeeds } = specOf(object);
  const { name, uid, resourceVersion, generation, creationTimestamp } = metadata;
  return {
    apiVersion,
    kind,
    metadata: { name, uid, resourceVersion, generation, creationTimestamp },
    spec: { machine, unit, unitName, desiredState, onMachineLoss, succeeds, revision: '' },
  };
}
