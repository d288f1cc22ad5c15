import { compareText } from '../../crd/json.ts';
import { specOf } from '../../crd/resource.ts';
import { referenceTo } from '../../unit/endpoints.ts';
import { withUnitSuffix } from '../../unit/name.ts';
import { requiredUnits } from '../../unit/traits.ts';
import { MultiMap } from './multimap.ts';
import type { UnitView, ValidUnit } from './unit-view.ts';

/** The Units, and who refers to whom by systemd name. Every index holds Units' `metadata.name`. */
export class UnitIndex {
  readonly #units = new Map<string, UnitView>();
  /** By each instance's name, and by a template's own. */
  readonly #claimants = new MultiMap<string>();
  readonly #followers = new MultiMap<string>();
  /** By `dependsOn`, `endpoints` or Requires=. */
  readonly #dependents = new MultiMap<string>();
  readonly globals = new Set<string>();
  /** The taint that each Unit removes. One that is invalid counts too, since it has yet to do its part. */
  readonly taintRemovers = new Map<string, string>();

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
    if (previous?.valid) this.#index(previous, 'delete');
    if (next?.valid) this.#index(next, 'add');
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

  /** Units whose plan must be made together with this one's, because they claim or follow the same names. */
  *entangledWith({ compiled }: ValidUnit): Generator<string> {
    for (const [instance, { machineOf }] of compiled.instances) {
      const claimants = this.#claimants.get(instance);
      if (claimants.size > 1) yield* claimants;
      yield* this.#followers.get(instance);
      for (const target of machineOf) {
        for (const name of this.#claimants.get(target)) if (!this.globals.has(name)) yield name;
      }
    }
  }

  followersOf(unitName: string): Iterable<string> {
    return this.#followers.get(unitName);
  }

  *dependentsOf(unit: UnitView): Generator<string> {
    const names = unit.valid ? [unit.compiled.unitName, ...unit.compiled.instances.keys()] : [];
    for (const name of [withUnitSuffix(unit.name), ...names]) yield* this.#dependents.get(name);
  }

  /** The Units that depend on this one, however indirectly. */
  allDependentsOf(unit: UnitView): Set<string> {
    const found = new Set(this.dependentsOf(unit));
    for (const name of found) {
      const dependent = this.#units.get(name);
      for (const next of dependent ? this.dependentsOf(dependent) : []) found.add(next);
    }
    return found;
  }

  #index({ name, spec, compiled }: ValidUnit, verb: 'add' | 'delete'): void {
    if (compiled.rules.global) this.globals[verb](name);
    this.#claimants[verb](compiled.unitName, name);
    const requires = requiredUnits(compiled.unitName, compiled.entries).length > 0;
    for (const [instance, { machineOf }] of compiled.instances) {
      this.#claimants[verb](instance, name);
      for (const target of machineOf) this.#followers[verb](target, name);
      if (requires) for (const other of requiredUnits(instance, compiled.entries)) this.#dependents[verb](other, name);
    }
    for (const reference of spec.dependsOn ?? []) this.#dependents[verb](withUnitSuffix(reference), name);
    for (const { unit } of Object.values(spec.endpoints ?? {})) this.#dependents[verb](referenceTo(unit), name);
  }
}

export function compareAge(a: UnitView, b: UnitView): number {
  return compareText(a.object.metadata.creationTimestamp, b.object.metadata.creationTimestamp);
}
