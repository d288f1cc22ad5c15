/** What the planner allows, but systemd will not do as the unit files say. */
import type { AssignmentSpec } from '../../crd/assignment.ts';
import { restartsWith } from '../../unit/ties.ts';
import { requiredUnits, triggeredUnit } from '../../unit/traits.ts';
import { type ParsedWorkload, unitsNamed } from '../../unit/workload.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { Lookup } from './effect.ts';

const MAX_WARNINGS = 20;

type Places = Map<string, Map<string, AssignmentSpec>>;

/** The ties that take nothing along in a restart, but reach no further than the host either. */
const OTHER_TIES = [
  ['Install', 'RequiredBy', 'is required by'],
  ['Install', 'UpheldBy', 'is upheld by'],
  ['Service', 'Sockets', 'takes its sockets from'],
  ['Unit', 'OnFailure', 'on failure starts'],
  ['Unit', 'OnSuccess', 'on success starts'],
  ['Unit', 'Upholds', 'upholds'],
  ['Unit', 'JoinsNamespaceOf', 'joins the namespaces of'],
] as const;

interface Ties {
  readonly needs: readonly (readonly [verb: string, unitName: string])[];
  readonly conflicts: readonly string[];
}

/** One warning for each pair of Units, those about the `changed` instances first. */
export function warningsAbout(
  placed: readonly AssignmentSpec[],
  changed: ReadonlySet<string>,
  state: ClusterState,
  lookup: Lookup,
): string[] {
  // Most clusters have no ties, and need no index.
  let places: Places | undefined;
  const placesOf = (name: string): ReadonlyMap<string, AssignmentSpec> | undefined => {
    places ??= byNameAndMachine(placed);
    return places.get(name);
  };
  const findings = new Map<string, { readonly text: string; readonly isNew: boolean; count: number }>();
  const note = (key: string, names: readonly string[], text: string): void => {
    const finding = findings.get(key) ?? { text, isNew: names.some((name) => changed.has(name)), count: 0 };
    finding.count++;
    findings.set(key, finding);
  };

  const untied = new Set<string>();
  for (const spec of placed) {
    const { unit, unitName: name, machine, revision } = spec;
    const workload = untied.has(revision) ? undefined : lookup.workload(revision, spec);
    const { needs, conflicts } = workload ? tiesOf(workload, name) : { needs: [], conflicts: [] };
    if (needs.length + conflicts.length === 0) untied.add(revision);
    for (const [verb, other] of needs) {
      const [owner] = placesOf(other)?.has(machine) ? [] : state.units.claimants(other);
      if (!owner) continue;
      const [elsewhere] = placesOf(other)?.values() ?? [];
      const cure = cureFor(spec, other, elsewhere);
      const where = elsewhere ? `on ${elsewhere.machine}` : 'on no machine';
      note(
        `${unit} needs ${owner.name}`,
        [name, other],
        `${name} on ${machine} ${verb} ${other}, which is ${where}; ${cure}`,
      );
    }
    for (const other of spec.desiredState === 'launched' ? conflicts : []) {
      const rival = placesOf(other)?.get(machine);
      if (other === name || rival?.desiredState !== 'launched') continue;
      const text =
        `${name} has Conflicts=${other} in [Unit], and both are launched on ${machine}, where only one can run; ` +
        'keep them apart with placement.conflicts, or stop one';
      note([unit, rival.unit].sort().join(' conflicts '), [name, other], text);
    }
  }

  const all = [...findings.values()].sort((a, b) => Number(b.isNew) - Number(a.isNew));
  return all.map(({ text, count }) => (count > 1 ? `${text} (and ${count - 1} like it)` : text));
}

export function bounded(warnings: readonly string[]): readonly string[] {
  const more = warnings.length - MAX_WARNINGS;
  return more > 0 ? [...warnings.slice(0, MAX_WARNINGS), `and ${more} more warnings`] : warnings;
}

function byNameAndMachine(placed: readonly AssignmentSpec[]): Places {
  const places: Places = new Map();
  for (const spec of placed)
    places.set(spec.unitName, (places.get(spec.unitName) ?? new Map()).set(spec.machine, spec));
  return places;
}

function tiesOf(workload: ParsedWorkload, name: string): Ties {
  const triggered = triggeredUnit(name, workload.entries);
  // Where a unit is named twice, the later word is the plainer.
  const verbs = new Map([
    ...OTHER_TIES.flatMap(([section, key, verb]) =>
      unitsNamed(workload, name, section, key).map((other) => [other, verb] as const),
    ),
    ...restartsWith(workload, name).map((other) => [other, 'is tied to'] as const),
    ...unitsNamed(workload, name, 'Service', 'Slice').map((other) => [other, 'runs in'] as const),
    ...requiredUnits(name, workload.entries).map((other) => [other, 'requires'] as const),
    ...(triggered ? [[triggered, 'starts'] as const] : []),
  ]);
  return {
    needs: [...verbs].map(([other, verb]) => [verb, other]),
    conflicts: unitsNamed(workload, name, 'Unit', 'Conflicts'),
  };
}

function cureFor({ global }: AssignmentSpec, other: string, elsewhere: AssignmentSpec | undefined): string {
  if (!elsewhere)
    return 'systemd sees only its own machine, so give it a place, and join the two with placement.machineOf';
  // A global unit can have no machineOf.
  const cure = global ? `make ${other} global on the same machines` : 'keep them together with placement.machineOf';
  return `systemd sees only its own machine, so ${cure}`;
}
