/** What `diff` can tell of an edit from the two specs alone. */

import { RELOAD, RESTART, RESTART_INSTANCES, STOP } from '../../crd/annotations.ts';
import { targetOf } from '../../crd/drop-in.ts';
import { sameJson } from '../../crd/json.ts';
import type { Draft } from '../../crd/resource.ts';
import { UNIT_DEFAULTS, UnitKind, type UnitSpec } from '../../crd/unit.ts';
import { changeOf } from '../../unit/change.ts';
import { type CompiledUnit, compileUnit } from '../../unit/compile.ts';
import { UnitError } from '../../unit/error.ts';
import { isTemplate } from '../../unit/name.ts';
import { EFFECTS, NOTHING_RESTARTS, STAGED } from './effect.ts';

interface Side {
  readonly spec: UnitSpec;
  readonly compiled: CompiledUnit;
  readonly state: NonNullable<UnitSpec['desiredState']>;
  readonly annotations: Readonly<Record<string, string>>;
}

const SEE_PLAN = '`flotilla plan` shows which instances start, stop or move';

/** A Unit that is created has no `before`, and one that is deleted no `after`. */
export function summarizeEdit(before: Draft | undefined, after: Draft | undefined): string {
  const [from, to] = [before && read(before), after && read(after)];
  if ((before && !from) || (after && !to)) return after ? `it was invalid; ${SEE_PLAN}` : 'stop, if it runs';
  if (to?.spec.suspend) return 'nothing, while it is suspended';
  const [was, is] = [from, to].map((side) => (side?.compiled.instances.size ? side.state : 'inactive'));
  if (was !== is || is === 'inactive' || !from || !to) {
    const { dropIn, unitName = '' } = (to ?? from)?.compiled.revision ?? {};
    if (dropIn && was !== is && [was, is].includes('launched')) return `restart of ${targetOf(unitName)}, if it runs`;
    if (is === 'launched') return 'start';
    if (was === 'launched') return 'stop';
    return is === was ? 'nothing, since it is on no machine' : is === 'loaded' ? 'load' : 'unload';
  }
  if (from.compiled.unitName !== to.compiled.unitName) {
    return `replace ${from.compiled.unitName} with ${to.compiled.unitName}`;
  }
  const placing = ({ compiled, spec }: Side): unknown => [
    compiled.rules,
    [...compiled.instances.keys()],
    spec.resources,
  ];
  return sameJson(placing(from), placing(to)) ? effectBetween(from, to) : `${effectBetween(from, to)}; ${SEE_PLAN}`;
}

function effectBetween(from: Side, to: Side): string {
  const requests = ({ annotations }: Side) => ({ restart: annotations[RESTART], reload: annotations[RELOAD] });
  const isNew = (key: string): boolean => Boolean(to.annotations[key]) && to.annotations[key] !== from.annotations[key];
  if (to.state === 'loaded' && isNew(STOP)) return 'stop, if it runs';
  if ([...to.compiled.instances.keys()].some(isTemplate)) return NOTHING_RESTARTS;
  const { digest, fingerprint } = from.compiled;
  const { strategy, reload } = to.spec.update ?? {};
  const wanted = { ...requests(to), staged: strategy === 'manual', reloadsFiles: reload };
  const change = changeOf({ digest, fingerprint, ...requests(from) }, wanted, to.compiled);
  if (change?.staged) return STAGED;
  if (!change && !sameJson(from.spec.filesFrom ?? [], to.spec.filesFrom ?? []))
    return `${reload ? 'reload' : 'restart'}, if its ConfigMaps hold other files`;
  if (change && change.action !== 'none') {
    if (to.state === 'launched') return EFFECTS[change.action];
    return change.action === 'rerun'
      ? `${NOTHING_RESTARTS}; the next run has it`
      : `${EFFECTS[change.action]}, if it runs`;
  }
  if (isNew(RESTART_INSTANCES)) return 'restart of the instances that are named';
  return from.spec.update?.strategy === 'manual' && strategy !== 'manual'
    ? 'restart, if a revision is staged'
    : NOTHING_RESTARTS;
}

function read({ metadata, spec: given }: Draft): Side | undefined {
  const spec = UnitKind.spec.safeParse(given).data;
  if (!spec) return undefined;
  try {
    const state = spec.desiredState ?? UNIT_DEFAULTS.desiredState;
    return { spec, compiled: compileUnit({ metadata, spec }), state, annotations: metadata.annotations ?? {} };
  } catch (error) {
    if (error instanceof UnitError) return undefined;
    throw error;
  }
}
