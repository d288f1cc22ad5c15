/**
 * Assignments under names that their Unit no longer has. After a new `unitName`, as many as there are new names to fill
 * stay its instances, each until its turn to be renamed. Another instance of the same template is never renamed.
 */
import { compareText } from '../../crd/json.ts';
import type { Transit } from '../../crd/unit.ts';
import { instanceName, isTemplate, splitUnitName, templateOf } from '../../unit/name.ts';
import { resolveRules } from '../../unit/rules.ts';
import { isHandedOn } from '../rollout/transit.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { type Instance, newInstance } from '../state/instance.ts';
import { MultiMap } from '../state/multimap.ts';
import { isRevisionOf } from '../state/revision-view.ts';
import type { Roster } from '../state/roster.ts';
import type { ValidUnit } from '../state/unit-view.ts';
import { singleInstance } from './instances.ts';

type Successor = NonNullable<Instance['successor']>;

/** One instance under a former name. It has no Assignment while it is between two machines. */
interface Former {
  readonly name: string;
  readonly views: readonly AssignmentView[];
  readonly transit?: Transit;
}

/** A name that another Unit has taken over is that Unit's to deal with. */
export function hasFormerName(state: ClusterState, unit: ValidUnit, { spec }: AssignmentView): boolean {
  if (unit.desiredState === 'inactive' || unit.compiled.instances.has(spec.unitName)) return false;
  return (state.ownerOf(spec.unitName) ?? unit) === unit;
}

function formerViews(state: ClusterState, unit: ValidUnit): AssignmentView[] {
  const found: AssignmentView[] = [];
  for (const view of state.sampleOfUnit(unit.name)) if (hasFormerName(state, unit, view)) found.push(view);
  return found.sort((a, b) => compareText(a.name, b.name));
}

/** Completes the roster. */
export function adoptFormers(state: ClusterState, unit: ValidUnit, roster: Roster): void {
  const formers = formerViews(state, unit);
  const isDropped = (view: AssignmentView): boolean => view.retired && !isHandedOn(view);
  const all = formers.filter((view) => !isDropped(view));
  const { global } = unit.compiled.rules;
  const leaves = ({ spec }: AssignmentView): boolean =>
    Boolean(spec.global) !== global || (isOfTemplate(unit, spec.unitName) && spec.renamedTo === undefined);
  const views = all.filter((view) => !leaves(view));
  const unpaired = global ? adoptCopies(state, unit, roster, views) : adoptInstances(state, unit, roster, views);
  // While another Unit has its new names, the old ones are all that it runs.
  for (const view of [...all.filter(leaves), ...(roster.clash ? [] : unpaired)]) {
    const { unitName } = view.spec;
    const list = isOfTemplate(unit, unitName) ? roster.surplus : roster.strays;
    if (!view.retired) list.push(newInstance(state, unit, unitName, unit.compiled.rules, view));
  }
  if (!global) awaitDropped(state, unit, roster, formers.filter(isDropped));
}

/** `old@4` may still be stopping after a scale-down when `new@4` is asked for. Both names must not run side by side. */
function awaitDropped(
  state: ClusterState,
  unit: ValidUnit,
  { instances }: Roster,
  dropped: readonly AssignmentView[],
): void {
  const stopping = dropped.filter(({ spec }) => !isOfTemplate(unit, spec.unitName) && state.machine(spec.machine).live);
  if (stopping.length === 0) return;
  const vacant = instances.filter(({ current, successor }) => !current && !successor);
  const byInstance = new Map(vacant.map((each) => [splitUnitName(each.name).instance, each]));
  for (const view of stopping) byInstance.get(splitUnitName(view.spec.unitName).instance)?.leftovers.push(view);
}

function isOfTemplate({ compiled }: ValidUnit, name: string): boolean {
  return templateOf(name) === compiled.unitName;
}

/** A global unit's copies are renamed on their own machines. Returns those for which no name is left. */
function adoptCopies(
  state: ClusterState,
  unit: ValidUnit,
  { instances, names }: Roster,
  views: readonly AssignmentView[],
): AssignmentView[] {
  const byMachine = new MultiMap<AssignmentView>();
  for (const view of views) byMachine.add(view.spec.machine, view);
  return [...new Set(views.map(({ spec }) => spec.machine))].flatMap((machine) => {
    const formers = [...byMachine.get(machine)].map((view) => ({ name: view.spec.unitName, views: [view] }));
    const vacancies = [...names].flatMap(([name, rules]) => (state.machine(machine).runs(name) ? [] : { name, rules }));
    const pairs = pair(unit, formers, vacancies);
    for (const [{ name, views }, successor] of pairs)
      instances.push({ ...newInstance(state, unit, name, rulesOf(unit, name, successor), views[0]), successor });
    return formers.flatMap((former) => (pairs.has(former) ? [] : former.views));
  });
}

/** Returns the Assignments for which no name is left. */
function adoptInstances(
  state: ClusterState,
  unit: ValidUnit,
  { instances, duplicates }: Roster,
  views: readonly AssignmentView[],
): AssignmentView[] {
  const entries = entriesInForce(state, unit);
  if (views.length === 0 && entries.size === 0) return [];
  const vacant = instances.filter(({ current, leftovers }) => !current && leftovers.length === 0);
  for (const instance of vacant) instance.transit = entries.get(instance.name);

  const byName = new MultiMap<AssignmentView>();
  for (const view of views) byName.add(view.spec.unitName, view);
  const formers: Former[] = [...new Set(views.map(({ spec }) => spec.unitName))].map((name) => ({
    name,
    views: [...byName.get(name)],
  }));
  for (const [name, transit] of entries) {
    const renamed = !isOfTemplate(unit, name) || transit.machine !== undefined;
    if (renamed && !unit.compiled.instances.has(name)) formers.push({ name, views: [], transit });
  }

  const pairs = pair(
    unit,
    formers,
    vacant.filter(({ transit }) => !transit),
  );
  const replaced = new Map<Instance, Instance>();
  for (const [former, vacancy] of pairs) replaced.set(vacancy, standIn(state, former, vacancy, duplicates));
  for (const [index, each] of instances.entries()) {
    const instance = replaced.get(each) ?? each;
    instance.returnsTo = state.machines.get(instance.transit?.machine ?? '');
    instances[index] = instance;
  }
  return formers.flatMap((former) => (pairs.has(former) ? [] : former.views));
}

/** The stored entries whose Assignment is gone and has not been followed by another, by instance. */
function entriesInForce(state: ClusterState, { name, status }: ValidUnit): Map<string, Transit> {
  const stored = status?.scheduling?.inTransit ?? [];
  if (stored.length === 0) return new Map();
  const present = new Set([...state.sampleOfUnit(name)].map(({ assignment }) => assignment.metadata.uid));
  const open = stored.filter(({ from, unit }) => !present.has(from) && !state.isAssigned(unit));
  return new Map(open.map((entry) => [entry.unit, entry]));
}

function standIn(
  state: ClusterState,
  { name, views, transit }: Former,
  vacancy: Instance,
  duplicates: AssignmentView[],
): Instance {
  const { unit } = vacancy;
  // It has stopped for a name that has been changed once more.
  if (transit && (transit.machine || !isRevisionOf(state.revisions.get(transit.revision), name)))
    return { ...vacancy, transit };
  const successor = { name: vacancy.name, rules: vacancy.rules };
  const rules = rulesOf(unit, name, successor);
  const instance = singleInstance(state, unit, name, rules, views, duplicates);
  // Once it is retired for its new name, it still holds the machine for that.
  const retired = instance.current ? undefined : views.find(({ spec }) => spec.renamedTo !== undefined);
  return { ...(retired ? newInstance(state, unit, name, rules, retired) : instance), successor, transit };
}

function rulesOf({ compiled }: ValidUnit, name: string, successor: Successor): Successor['rules'] {
  return splitUnitName(name).instance ? resolveRules(compiled.rules, name) : successor.rules;
}

/** Those that have stopped already choose first. `old@2` becomes `new@2` if it can. */
function pair<Vacancy extends Successor>(
  { compiled: { unitName } }: ValidUnit,
  formers: readonly Former[],
  vacancies: readonly Vacancy[],
): Map<Former, Vacancy> {
  const open = new Map(vacancies.map((vacancy) => [vacancy.name, vacancy]));
  const pairs = new Map<Former, Vacancy>();
  const give = (former: Former, name: string | undefined): void => {
    const vacancy = pairs.has(former) ? undefined : open.get(name ?? '');
    if (!vacancy) return;
    pairs.set(former, vacancy);
    open.delete(vacancy.name);
  };
  const promisedTo = ({ views }: Former): string | undefined =>
    views.find(({ spec }) => spec.renamedTo)?.spec.renamedTo;
  for (const former of formers) give(former, promisedTo(former));
  for (const former of isTemplate(unitName) ? formers : [])
    give(former, instanceName(unitName, splitUnitName(former.name).instance ?? ''));
  const stopped = formers.filter((former) => promisedTo(former) ?? former.transit?.machine);
  for (const former of [...stopped, ...formers]) give(former, open.keys().next().value);
  return pairs;
}
