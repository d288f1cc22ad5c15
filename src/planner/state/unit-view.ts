import { PROMOTE, RELOAD, RESTART, RUN, STOP } from '../../crd/annotations.ts';
import { DROP_IN_UPDATE, type TrialTerms, undoAfterSeconds } from '../../crd/drop-in.ts';
import { UNSEEN, validUnitHealth } from '../../crd/health.ts';
import { type Amounts, toAmounts } from '../../crd/quantity.ts';
import { instanceRestarts, requestsOf } from '../../crd/requests.ts';
import { type Decoded, type Resource, readStatus, specOf } from '../../crd/resource.ts';
import {
  type DesiredState,
  type LossPolicy,
  UNIT_DEFAULTS,
  UnitKind,
  type UnitSpec,
  type UnitStatus,
} from '../../crd/unit.ts';
import { ifUsed } from '../../crd/workload.ts';
import { type CompiledUnit, compileUnit } from '../../unit/compile.ts';
import { trialTermsOf } from '../../unit/drop-in.ts';
import { UnitError } from '../../unit/error.ts';
import { withFilesFrom } from '../../unit/files-from.ts';
import { type Borrowed, sameBorrowed } from './config-maps.ts';

interface AnyUnit {
  readonly name: string;
  readonly object: Resource;
  readonly borrowed: Borrowed | undefined;
  readonly status: UnitStatus | undefined;
  readonly restart: string | undefined;
  /** The latest request to run its job. */
  readonly run: string | undefined;
  readonly reload: string | undefined;
  readonly stop: string | undefined;
  readonly promote: string | undefined;
  readonly instanceRestarts: ReadonlyMap<string, string>;
  /** The last four, as the status accounts for them. */
  readonly requests: Readonly<Record<string, string>> | undefined;
}

/** Whatever it runs stays as it is until somebody mends or deletes it. */
export interface InvalidUnit extends AnyUnit {
  readonly valid: false;
  readonly problem: string;
}

export interface ValidUnit extends AnyUnit {
  readonly valid: true;
  /** With the files of its ConfigMaps, and the defaults of a drop-in. */
  readonly spec: UnitSpec;
  readonly compiled: CompiledUnit;
  readonly desiredState: DesiredState;
  readonly onMachineLoss: LossPolicy;
  readonly resources: Amounts | undefined;
  /** Only a drop-in has these. */
  readonly trial: TrialTerms | undefined;
}

export type UnitView = ValidUnit | InvalidUnit;

/** For a host that has undone a change by itself to be heard from again. */
const REPORT_SECONDS = 30;

export function viewUnit(
  entry: Decoded<UnitSpec, UnitStatus>,
  previous: UnitView | undefined,
  unsupported: Iterable<string> = [],
  borrowed?: Borrowed,
): UnitView {
  const { object } = entry;
  const { name, uid, generation, annotations } = object.metadata;
  const status = entry.valid ? entry.object.status : readStatus(UnitKind, object);
  const common = {
    name,
    object,
    borrowed,
    status,
    restart: annotations?.[RESTART] || undefined,
    run: annotations?.[RUN] || undefined,
    reload: annotations?.[RELOAD] || undefined,
    stop: annotations?.[STOP] || undefined,
    promote: annotations?.[PROMOTE] || undefined,
    instanceRestarts: instanceRestarts(annotations),
    requests: requestsOf(annotations),
  };
  const sameSpec = previous?.object.metadata.uid === uid && previous.object.metadata.generation === generation;
  if (sameSpec && sameBorrowed(previous.borrowed, borrowed)) return { ...previous, ...common };
  if (!entry.valid) return { ...common, valid: false, problem: entry.problem };
  // Planned without the field, its instances would be restarted without it.
  const ignored = [...unsupported].find((field) => ifUsed(specOf(object)[field]) !== undefined);
  if (ignored)
    return { ...common, valid: false, problem: `spec.${ignored}: the leader does not support it; upgrade the servers` };
  if (borrowed && !borrowed.complete) return { ...common, valid: false, problem: borrowed.trouble ?? '' };
  try {
    const spec = borrowed ? withFilesFrom(entry.object.spec, borrowed.configMaps) : entry.object.spec;
    const trial = spec.dropIn ? trialTermsOf(spec) : undefined;
    return {
      valid: true,
      ...common,
      spec: trial ? { ...spec, update: pacedByTrial(spec, trial) } : spec,
      trial,
      compiled: compileUnit({ ...entry.object, spec }),
      desiredState: spec.desiredState ?? UNIT_DEFAULTS.desiredState,
      onMachineLoss: spec.onMachineLoss ?? UNIT_DEFAULTS.onMachineLoss,
      resources: spec.resources && toAmounts(spec.resources),
    };
  } catch (error) {
    if (error instanceof UnitError) return { ...common, valid: false, problem: error.message };
    throw error;
  }
}

/** Its agent calls a drop-in Ready only once it has lasted, and reports a failure before the host's undo is due. */
function pacedByTrial({ update }: UnitSpec, trial: TrialTerms): UnitSpec['update'] {
  const progressDeadlineSeconds = undoAfterSeconds(trial) + REPORT_SECONDS;
  return { ...DROP_IN_UPDATE, ...update, minReadySeconds: 0, progressDeadlineSeconds };
}

/** Whether others may depend on it for what has run before: launched, and with an instance that serves. */
export function serves(unit: UnitView | undefined): boolean {
  if (!unit?.status?.serving) return false;
  // What an invalid Unit ran stays as it is, so a typo in it holds up no failover.
  if (!unit.valid) return true;
  return unit.desiredState === 'launched' && validUnitHealth({ ...unit.object, status: unit.status }) !== UNSEEN;
}

/** Whether they may for a new revision too: it is also Ready at its present generation and restart request. */
export function isUp(unit: UnitView | undefined): boolean {
  return (
    unit?.valid === true && serves(unit) && validUnitHealth({ ...unit.object, status: unit.status }).state === 'ready'
  );
}

/** What decides, besides its spec, what each instance should run. Most status writes leave it alone. */
export function goalOf(unit: UnitView | undefined): unknown {
  const { failedRollout, lastGoodRevision } = unit?.status?.scheduling ?? {};
  const fallback = unit?.valid && lastGoodRevision === unit.compiled.revisionName ? undefined : lastGoodRevision;
  return [unit?.restart, unit?.run, unit?.requests, failedRollout, fallback];
}

/** The rest of what a plan reads in a status. It concerns no instance that is at rest. */
export function notesOf(unit: UnitView | undefined): unknown {
  return [unit?.status?.scheduling?.avoid, unit?.status?.scheduling?.inTransit];
}
