/**
 * How systemd names map to the names of stored objects. Frozen: a change here would orphan what users stored.
 */

import { withDropIn } from '../crd/drop-in.ts';
import { sha256 } from '../crd/json.ts';
import { systemdName } from '../crd/quadlet.ts';
import { OBJECT_NAME } from '../crd/resource.ts';
import { hasUnitSuffix, withUnitSuffix } from './name.ts';

const HASHED = /--[0-9a-f]{12}$/;

interface Named {
  readonly metadata: { readonly name: string };
  readonly spec: { readonly unitName?: string | undefined; readonly dropIn?: unknown };
}

/** `spec.unitName`, or its default. */
export function declaredNameOf({ metadata, spec }: Named): string {
  return spec.unitName ?? withUnitSuffix(metadata.name);
}

/** The systemd name of a Unit. A drop-in's is its path. */
export function unitNameOf(unit: Named): string {
  return withDropIn(systemdName(declaredNameOf(unit)), unit.spec.dropIn);
}

/**
 * The `metadata.name` of a Unit made from a file: `web` for `web.service`, `web.timer` for itself, and a slug
 * with a hash for what Kubernetes would refuse. A name that merely looks hashed is hashed too, so none collide.
 */
export function objectNameFor(unitName: string): string {
  const stem = unitName.replace(/\.service$/, '');
  const short = hasUnitSuffix(stem) ? unitName : stem;
  const usable = short.length <= 200 && OBJECT_NAME.test(short) && !HASHED.test(short);
  return usable ? short : hashed(short, unitName);
}

export type Slot = 0 | 1;

export function slotAssignmentName(unitName: string, slot: Slot): string {
  // `join` makes one flat string, where a template would keep all the pieces for as long as the name lives.
  return [objectNameFor(unitName), slot].join('.');
}

export function globalAssignmentName(unitName: string, machine: string): string {
  return hashed(`${unitName.replace(/\.service$/, '')}-${machine}`, `${unitName}/${machine}`);
}

function hashed(readable: string, identity: string): string {
  const words = readable
    .slice(0, 100)
    .toLowerCase()
    .match(/[a-z0-9]+/g) ?? ['unit'];
  return `${words.join('-')}--${sha256(identity).slice(0, 12)}`;
}
