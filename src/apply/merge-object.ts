/** What one declared object makes of the stored one. */

import { RESTART } from '../crd/annotations.ts';
import { KINDS } from '../crd/kinds.ts';
import { SELF_REGISTERED } from '../crd/machine.ts';
import { type Draft, specOf, stringMap } from '../crd/resource.ts';
import { UnitKind } from '../crd/unit.ts';
import { ifUsed, signedFields } from '../crd/workload.ts';
import { checkUnit } from '../unit/compile.ts';
import { UnitError } from '../unit/error.ts';
import { type Fields, fieldsOf, merge, without } from './fields.ts';
import {
  BOOKKEEPING,
  CLAIMING,
  CREATED_BY,
  DECLARED_BY,
  type Declaration,
  declarationOf,
  ONE_OFF,
  type Owner,
} from './ownership.ts';

export interface MergeOptions {
  readonly owner: Owner;
  /** Records the owner as the object's creator, and ends any repository's hold on it. */
  readonly claim: boolean;
  /** Removes nothing that was declared earlier. */
  readonly additive: boolean;
}

export function mergeObject(draft: Draft, stored: Draft | undefined, { owner, claim, additive }: MergeOptions): Draft {
  const previous = stored && declarationOf(stored, owner.via);
  const earlier = additive ? {} : (previous?.fields ?? {});
  const spec = specOf(draft);
  const { labels, annotations } = declaredMetadata(draft);
  const asked = Object.entries(draft.metadata.annotations ?? {}).filter(([key]) => ONE_OFF.includes(key));
  const { [RESTART]: restart, ...requests } = Object.fromEntries(asked);
  const askedBefore: Record<string, string | undefined> = { ...previous?.requests, [RESTART]: previous?.restart };

  const declaration: Declaration = {
    by: owner.id,
    fields: declaredFields(draft),
    restart,
    requests: ifUsed(requests),
  };
  return {
    apiVersion: draft.apiVersion,
    kind: draft.kind,
    metadata: {
      name: draft.metadata.name,
      labels: mergeStrings(without(stored?.metadata.labels, [SELF_REGISTERED]), labels, earlier.labels),
      annotations: {
        ...mergeStrings(
          without(stored?.metadata.annotations, claim ? [CLAIMING, DECLARED_BY.sync] : [CLAIMING]),
          annotations,
          without(earlier.annotations, ONE_OFF),
        ),
        ...Object.fromEntries(asked.filter(([key, value]) => value !== askedBefore[key])),
        ...(claim && { [CREATED_BY]: owner.id }),
        [DECLARED_BY[owner.via]]: JSON.stringify(declaration),
      },
    },
    spec: merge(without(stored && specOf(stored), displacedBy(spec)), spec, earlier.spec ?? {}),
  };
}

function declaredMetadata({ metadata }: Draft): Record<'labels' | 'annotations', Record<string, string>> {
  return {
    labels: without(metadata.labels, [SELF_REGISTERED]),
    annotations: without(metadata.annotations, [...BOOKKEEPING, ...ONE_OFF]),
  };
}

/** Only `suspend: true` counts, so that a file's `suspend: false` cannot pass for the cause of a suspension. */
export function declaredFields(draft: Draft): Fields {
  const spec = specOf(draft);
  return fieldsOf({ spec: spec.suspend === true ? spec : without(spec, ['suspend']), ...declaredMetadata(draft) });
}

/**
 * Stored fields that cannot stay beside this spec. A signature speaks for its fields even where they are absent, and
 * `replicas` and `instances` are two answers to one question.
 */
function displacedBy(spec: Record<string, unknown>): string[] {
  const { replicas, instances } = spec;
  const counts = replicas !== undefined || (Array.isArray(instances) && instances.length > 0);
  return [...signedFields(spec), ...(counts ? ['replicas', 'instances'] : [])];
}

/** The object once its owner has let go of it, and with `withdraw` also of the fields that it declared. */
export function releaseObject(stored: Draft, owner: Owner, withdraw: boolean): Draft {
  const fields = withdraw ? declarationOf(stored, owner.via)?.fields : undefined;
  const { name, labels, annotations } = stored.metadata;
  return {
    apiVersion: stored.apiVersion,
    kind: stored.kind,
    metadata: {
      name,
      labels: mergeStrings(labels, {}, fields?.labels),
      annotations: without(mergeStrings(annotations, {}, fields?.annotations), [DECLARED_BY[owner.via]]),
    },
    spec: merge(stored.spec, {}, fields?.spec ?? {}),
  };
}

/** Why the controllers would not accept this object, if they would not. */
export function problemOf({ kind, metadata, spec }: Draft): string | undefined {
  const issue = KINDS[kind].spec.safeParse(spec ?? {}).error?.issues[0];
  if (issue) return `${['spec', ...issue.path].join('.')}: ${issue.message}`;
  try {
    if (kind === 'Unit') checkUnit({ metadata, spec: UnitKind.spec.parse(spec) });
    return undefined;
  } catch (error) {
    if (error instanceof UnitError) return error.message;
    throw error;
  }
}

function mergeStrings(
  stored: Record<string, string> | undefined,
  declared: Record<string, string>,
  earlier: Fields = {},
): Record<string, string> {
  return stringMap.parse(merge(stored, declared, earlier));
}
