import { compareText } from '../../crd/json.ts';
import { specOf } from '../../crd/resource.ts';
import { referenceTo } from '../../unit/endpoints.ts';
import { expandSpecifiers, withUnitSuffix } from '../../unit/name.ts';
import type { Rules } from '../../unit/rules.ts';
import { type GlobIndex, globsOf } from './glob-index.ts';
import { reachable, stronglyConnected } from './graph.ts';
import { MultiMap } from './multimap.ts';
import { requirementsOf } from './requirements.ts';
import type { UnitView, ValidUnit } from './unit-view.ts';

/** Of one Unit. Any more enter the index with their Assignments, when there are pauses in between. */
const MAX_EARLY_GLOBS = 50_000;

/** The Units, and who refers to whom by systemd name. Every index holds Units' `metadata.name`. */
export class UnitIndex {
  readonly #units = new Map<string, UnitView>();
  /** By each instance's name, and by a template's own. */
  readonly #claimants = new MultiMap<string>();
  readonly #followers = new MultiMap<string>();
  /** By `dependsOn`, `endpoints` or Requires=. */
  readonly #dependents = new MultiMap<string>();
  /** Units that claim one name, and Units of which one follows the other. Each link is there both ways. */
  readonly #rivals = new MultiMap<string>();
  readonly #partners = new MultiMap<string>();
  /** What `circleOf` has found since the last edit. */
  readonly #circles = new Map<string, ReadonlySet<string>>();
  readonly #globs: GlobIndex;
  readonly globals = new Set<string>();
  /** The taint that each Unit removes. One that is invalid counts too, since it has yet to do its part. */
  readonly taintRemovers = new Map<string, string>();

  /** It adds the Units' globs to the index, so that they are there before the first placement. */
  constructor(globs: GlobIndex) {
    this.#globs = globs;
  }

  get(name: string): UnitView | undefined {
    return this.#units.get(name);
  }

  values(): Iterable<UnitView> {
    return this.#units.values();
  }

  set(name: string, next: UnitView | undefined): void {
    const previous = this.#units.get(name);
    if (next) this.#units.set(name, next);
    else this.#units.delete(name);
    const taint = next && specOf(next.object).removesTaint;
    if (typeof taint === 'string') this.taintRemovers.set(name, taint);
    else this.taintRemovers.delete(name);
    if (previous?.valid && next?.valid && previous.compiled === next.compiled) return;
    this.#circles.clear();
    this.#unlink(name);
    if (previous?.valid) this.#index(previous, 'delete');
    if (next?.valid) {
      this.#index(next, 'add');
      this.#link(next);
    }
  }

  /** The valid Units that claim this systemd name, oldest first. */
  claimants(unitName: string): ValidUnit[] {
    const found: ValidUnit[] = [];
    for (const name of this.#claimants.get(unitName)) {
      const unit = this.#units.get(name);
      if (unit?.valid) found.push(unit);
    }
    return found.length > 1 ? found.sort((a, b) => compareAge(a, b) || compareText(a.name, b.name)) : found;
  }

  /** The Unit that a `dependsOn` entry means: by systemd name, or else by `metadata.name`. */
  resolve(reference: string): UnitView | undefined {
    return this.claimants(withUnitSuffix(reference))[0] ?? this.#units.get(reference);
  }

  /** Units whose plan must be made together with this one's. A follower has no say in where a global unit runs. */
  *entangledWith(name: string): Generator<string> {
    yield* this.#rivals.get(name);
    for (const other of this.#partners.get(name)) if (!this.globals.has(other)) yield other;
  }

  hasRival(name: string): boolean {
    return this.#rivals.has(name);
  }

  hasPartner(name: string): boolean {
    return this.#partners.has(name);
  }

  followersOf(unitName: string): Iterable<string> {
    return this.#followers.get(unitName);
  }

  *dependentsOf(unit: UnitView): Generator<string> {
    yield* this.#dependents.get(withUnitSuffix(unit.name));
    if (!unit.valid) return;
    const { unitName, instances } = unit.compiled;
    yield* this.#dependents.get(unitName);
    for (const name of instances.size < this.#dependents.size ? instances.keys() : this.#dependents.keys())
      if (instances.has(name)) yield* this.#dependents.get(name);
  }

  /** These Units, and all that depend on them however indirectly. */
  withDependents(names: Iterable<string>): Set<string> {
    return reachable(names, (name) => {
      const unit = this.#units.get(name);
      return unit ? this.dependentsOf(unit) : [];
    });
  }

  /** The valid Units that its `dependsOn` names. */
  dependenciesOf({ spec: { dependsOn = [] } }: ValidUnit): ValidUnit[] {
    return dependsOn.map((reference) => this.resolve(reference)).flatMap((unit) => (unit?.valid ? unit : []));
  }

  /** The Units that it depends on and that depend on it, however indirectly. Empty unless `dependsOn` goes in a circle. */
  circleOf(unit: ValidUnit): ReadonlySet<string> {
    if (this.dependentsOf(unit).next().done) return NO_CIRCLE;
    const unknown = (each: ValidUnit): ValidUnit[] =>
      this.dependenciesOf(each).filter(({ name }) => !this.#circles.has(name));
    for (const component of this.#circles.has(unit.name) ? [] : stronglyConnected([unit], unknown)) {
      const closed = component.length > 1 || component.some((each) => this.dependenciesOf(each).includes(each));
      const circle = closed ? new Set(component.map(({ name }) => name)) : NO_CIRCLE;
      for (const { name } of component) this.#circles.set(name, circle);
    }
    return this.#circles.get(unit.name) ?? NO_CIRCLE;
  }

  #index({ name, spec, compiled }: ValidUnit, verb: 'add' | 'delete'): void {
    if (compiled.rules.global) this.globals[verb](name);
    this.#claimants[verb](compiled.unitName, name);
    const { shared, own } = requirementsOf(compiled);
    for (const other of shared) this.#dependents[verb](other, name);
    let before: Rules | undefined;
    let globs = 0;
    for (const [instance, rules] of compiled.instances) {
      this.#claimants[verb](instance, name);
      for (const target of rules.machineOf) this.#followers[verb](target, name);
      for (const other of own) this.#dependents[verb](expandSpecifiers(other, instance), name);
      if (rules.conflicts !== before?.conflicts || rules.replaces !== before.replaces)
        for (const glob of globsOf(rules)) if (++globs <= MAX_EARLY_GLOBS) this.#globs[verb](glob);
      before = rules;
    }
    for (const reference of spec.dependsOn ?? []) this.#dependents[verb](withUnitSuffix(reference), name);
    for (const { unit } of Object.values(spec.endpoints ?? {})) this.#dependents[verb](referenceTo(unit), name);
  }

  #link({ name, compiled: { unitName, instances } }: ValidUnit): void {
    for (const other of this.claimants(unitName))
      if (other.name !== name && other.compiled.instances.has(unitName)) join(this.#rivals, name, other.name);
    for (const [instance, { machineOf }] of instances) {
      for (const other of this.#claimants.get(instance)) if (other !== name) join(this.#rivals, name, other);
      for (const other of this.#followers.get(instance)) join(this.#partners, name, other);
      for (const target of machineOf)
        for (const other of this.#claimants.get(target)) join(this.#partners, name, other);
    }
  }

  #unlink(name: string): void {
    for (const links of [this.#rivals, this.#partners]) {
      for (const other of [...links.get(name)]) {
        links.delete(name, other);
        links.delete(other, name);
      }
    }
  }
}

const NO_CIRCLE: ReadonlySet<string> = new Set();

function join(links: MultiMap<string>, a: string, b: string): void {
  links.add(a, b);
  links.add(b, a);
}

export function compareAge(a: UnitView, b: UnitView): number {
  return compareText(a.object.metadata.creationTimestamp, b.object.metadata.creationTimestamp);
}
