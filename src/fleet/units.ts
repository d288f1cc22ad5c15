/** Units as fleet's clients see them, and what their requests may do to one. */

import { type Assignment, currentStatus, isRetired } from '../crd/assignment.ts';
import { LIMITS } from '../crd/limits.ts';
import { byAge, type Resource } from '../crd/resource.ts';
import { type DesiredState, desiredState, UNIT_DEFAULTS } from '../crd/unit.ts';
import { z } from '../crd/zod.ts';
import { instanceName, isTemplate } from '../unit/name.ts';
import { unitNameOf } from '../unit/object-names.ts';
import { parseBoolean } from '../unit/syntax.ts';
import { fleetHash, type UnitOption } from './options.ts';

const orAbsent = <T>(schema: z.ZodType<T>): z.ZodType<T | undefined> => schema.optional().catch(undefined);

// Lenient, so that an invalid Unit can still be seen and deleted.
const visibleSpec = z
  .object({
    unitName: orAbsent(z.string()),
    dropIn: orAbsent(z.string()),
    content: orAbsent(z.string()),
    desiredState: orAbsent(desiredState),
    replicas: orAbsent(z.int().min(0).max(LIMITS.instances)),
    instances: orAbsent(z.array(z.string())),
    placement: orAbsent(z.object({ global: z.boolean() })),
    onMachineLoss: orAbsent(z.string()),
    signature: orAbsent(z.string()),
  })
  .partial()
  .catch({});

/** One systemd name. A Unit with replicas stands behind several: its template and each instance. */
export interface FleetUnit {
  readonly name: string;
  readonly object: Resource;
  readonly spec: z.infer<typeof visibleSpec>;
  readonly desiredState: DesiredState;
  /** Whether other names stand on the same Unit. */
  readonly shared: boolean;
}

/** The Unit's own name first, then its instances. */
export function fleetUnitsOf(object: Resource): [FleetUnit, ...FleetUnit[]] {
  const spec = visibleSpec.parse(object.spec);
  const name = unitNameOf({ metadata: object.metadata, spec });
  const wanted = spec.desiredState ?? UNIT_DEFAULTS.desiredState;
  if (!isTemplate(name)) return [{ name, object, spec, desiredState: wanted, shared: false }];
  const numbered = Array.from({ length: spec.replicas ?? 0 }, (_, index) => String(index + 1));
  const suffixes = spec.instances?.length ? spec.instances : numbered;
  const template: FleetUnit = { name, object, spec, desiredState: 'inactive', shared: suffixes.length > 0 };
  return [template, ...suffixes.map((each) => ({ ...template, name: instanceName(name, each), desiredState: wanted }))];
}

/** Of two Units that claim one name, the older keeps it. */
export function byName(objects: readonly Resource[]): Map<string, FleetUnit> {
  const youngestFirst = objects.toSorted(byAge).reverse();
  return new Map(youngestFirst.flatMap(fleetUnitsOf).map((unit) => [unit.name, unit]));
}

/** `fleetctl` knows a global unit by its options alone. */
export function saysGlobal(options: readonly UnitOption[]): boolean {
  const last = options.findLast(({ section, name }) => section === 'X-Fleet' && name === 'Global');
  return parseBoolean(last?.value.replaceAll('"', '') ?? '') ?? false;
}

/** As in fleet, `launched` means that it was started, not that it is healthy. */
export function currentStateOf(assignment: Assignment): DesiredState {
  const { spec, status } = assignment;
  if (!status || status.outcome === 'Unloaded' || status.outcome === 'Refused') return 'inactive';
  const settled = !isRetired(assignment) && currentStatus(assignment) && status.outcome !== 'Pending';
  if (settled) return spec.desiredState;
  if (['active', 'activating', 'reloading', 'deactivating'].includes(status.activeState ?? '')) return 'launched';
  return status.loadState === 'loaded' ? 'loaded' : 'inactive';
}

export interface UnitRequest {
  readonly content: string | undefined;
  readonly desiredState: DesiredState | undefined;
}

export type Decision =
  | { readonly action: 'none' }
  | { readonly action: 'refuse'; readonly reason: string }
  | { readonly action: 'setState'; readonly fields: { readonly desiredState: DesiredState } }
  | { readonly action: 'replace'; readonly fields: { readonly desiredState: DesiredState; readonly content: string } };

/** What a PUT does to a unit that exists. It refuses what would reach further than it did in fleet. */
export function decidePut(unit: FleetUnit, { content, desiredState }: UnitRequest): Decision {
  const refuse = (reason: string): Decision => ({ action: 'refuse', reason });
  if (content !== undefined && fleetHash(content) !== fleetHash(unit.spec.content ?? '')) {
    if (unit.shared) return refuse(sharedReason(unit, 'apply'));
    if (unit.spec.signature) return refuse(`${unit.name} is signed: sign the new file and use "flotilla apply"`);
    if (unit.spec.onMachineLoss === 'wait' && desiredState === undefined) {
      return refuse(`replacing ${unit.name} would unload it from the machine that has its data: use "flotilla apply"`);
    }
    return { action: 'replace', fields: { content, desiredState: desiredState ?? 'inactive' } };
  }
  if (desiredState === undefined) return refuse('must provide DesiredState to update existing unit');
  if (desiredState === unit.desiredState) return { action: 'none' };
  if (unit.shared) return refuse(sharedReason(unit, 'scale", "start" or "stop'));
  return { action: 'setState', fields: { desiredState } };
}

export function sharedReason({ name, object }: FleetUnit, command: string): string {
  return `${name} belongs to the Unit ${object.metadata.name}, whose instances change together: use "flotilla ${command}"`;
}
