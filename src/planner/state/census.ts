/**
 * What lets a round plan a few instances of a large Unit. An instance that a round has left at rest joins a cohort of
 * those that are alike. It is planned again when something of its own wakes it. What concerns the whole Unit concerns a
 * cohort's members alike, so a round plans only the first few of each.
 */
import type { AssignmentSpec, AssignmentStatus } from '../../crd/assignment.ts';
import { sameJson } from '../../crd/json.ts';
import type { AssignmentView } from './assignment-view.ts';
import type { MachineFacts, MachineView } from './machine-view.ts';
import { Spread } from './spread.ts';
import type { ValidUnit } from './unit-view.ts';

/** Instances that fit none of so many stay awake. */
const MAX_COHORTS = 32;

/** What may differ within a cohort. A plan only compares these with what is wanted, and at rest the two agree. */
const OWN_SPEC = new Set<string>([
  'machine',
  'unitName',
  'machineOf',
  'conflicts',
  'replaces',
  'succeeds',
  'binding',
  'sealed',
  'sealedTo',
  'adopted',
] satisfies (keyof AssignmentSpec)[]);
const OWN_STATUS = new Set<string>([
  'observedGeneration',
  'bootID',
  'ports',
  'lastCrash',
] satisfies (keyof AssignmentStatus)[]);

interface Cohort {
  readonly view: AssignmentView;
  readonly facts: MachineFacts;
  /** How many of its members a round plans. */
  readonly sample: number;
  /** By rank. */
  readonly members: Member[];
}

interface Member {
  readonly seat: string;
  readonly rank: Rank;
  readonly cohort: Cohort;
  readonly view: AssignmentView;
  readonly machine: MachineView;
  readonly facts: MachineFacts;
}

/** An instance's place in its Unit's list or, for a global unit's copy, the name of its Assignment. */
type Rank = number | string;

/** Which of one Unit's seats are at rest. A seat is an instance's name or, for a global unit, a machine's. */
export class Census {
  readonly global: boolean;
  /** Of the instances at rest. */
  readonly spread: Spread;
  readonly #ranks = new Map<string, number>();
  readonly #awake = new Set<string>();
  readonly #members = new Map<string, Member>();
  readonly #cohorts = new Set<Cohort>();

  constructor({ compiled: { rules, instances } }: ValidUnit) {
    this.global = rules.global;
    this.spread = new Spread(rules.spreadBy);
    for (const name of instances.keys()) this.#ranks.set(name, this.#ranks.size);
  }

  get awake(): ReadonlySet<string> {
    return this.#awake;
  }

  /** How many instances a round would plan, at most. */
  get weight(): number {
    let weight = this.#awake.size;
    for (const { sample, members } of this.#cohorts) weight += Math.min(sample, members.length);
    return weight;
  }

  /** Undefined for an Assignment that is of none of the Unit's instances. */
  seatOf({ unitName, machine, global = false }: AssignmentSpec): string | undefined {
    if (global !== this.global || !this.#ranks.has(unitName)) return undefined;
    return global ? machine : unitName;
  }

  rankOf(unitName: string): number {
    return this.#ranks.get(unitName) ?? 0;
  }

  isResting(seat: string): boolean {
    return this.#members.has(seat);
  }

  /** It counts in its cohort until the next `call`, so that a round's counts do not change under it. */
  wake(seat: string): void {
    this.#awake.add(seat);
  }

  /** The seats that a round must plan. */
  call(): Set<string> {
    for (const seat of this.#awake) this.#leave(seat);
    const called = new Set(this.#awake);
    for (const { members, sample } of this.#cohorts) for (const { seat } of members.slice(0, sample)) called.add(seat);
    return called;
  }

  /** The last of each cohort's sample stands for itself and for the members that are not planned. */
  weights(planned: Iterable<string>): Map<string, number> {
    const absent = new Map([...this.#cohorts].map((cohort) => [cohort, cohort.members.length]));
    for (const seat of planned) {
      const cohort = this.#members.get(seat)?.cohort;
      if (cohort) absent.set(cohort, (absent.get(cohort) ?? 0) - 1);
    }
    const weights = new Map<string, number>();
    for (const [{ members, sample }, count] of absent) {
      const last = members[sample - 1];
      if (last) weights.set(last.seat, count + 1);
    }
    return weights;
  }

  /** One Assignment of each cohort. */
  *models(): Generator<AssignmentView> {
    for (const { members } of this.#cohorts) {
      const model = members.find(({ seat }) => !this.#awake.has(seat));
      if (model) yield model.view;
    }
  }

  /** `sample` counts if it is the first of its kind. */
  rest(seat: string, view: AssignmentView, machine: MachineView, sample: number): void {
    this.#leave(seat);
    const { facts } = machine;
    const cohort = this.#cohortFor(view, facts, sample);
    this.#awake[cohort ? 'delete' : 'add'](seat);
    if (!cohort) return;
    const member = { seat, rank: this.global ? view.name : this.rankOf(seat), cohort, view, machine, facts };
    cohort.members.splice(placeOf(member), 0, member);
    this.#members.set(seat, member);
    this.spread.add(machine, facts, 1);
  }

  /** Leaves the seat neither awake nor at rest, as is a machine that has no copy and wants none. */
  vacate(seat: string): void {
    this.#leave(seat);
    this.#awake.delete(seat);
  }

  #cohortFor(view: AssignmentView, facts: MachineFacts, sample: number): Cohort | undefined {
    for (const cohort of this.#cohorts)
      if (isAlike(cohort.view, view) && sameJson(cohort.facts.features, facts.features)) return cohort;
    if (this.#cohorts.size >= MAX_COHORTS) return undefined;
    const cohort = { view, facts, sample, members: [] };
    this.#cohorts.add(cohort);
    return cohort;
  }

  #leave(seat: string): void {
    const member = this.#members.get(seat);
    if (!member) return;
    const { cohort, machine, facts } = member;
    this.#members.delete(seat);
    cohort.members.splice(placeOf(member), 1);
    if (cohort.members.length === 0) this.#cohorts.delete(cohort);
    this.spread.add(machine, facts, -1);
  }
}

/** Where it is in its cohort, or belongs. */
function placeOf({ rank, cohort: { members } }: Member): number {
  let [low, high] = [0, members.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((members[middle]?.rank ?? rank) < rank) low = middle + 1;
    else high = middle;
  }
  return low;
}

function isAlike({ assignment: a }: AssignmentView, { assignment: b }: AssignmentView): boolean {
  return (
    !a.spec.adopted === !b.spec.adopted &&
    sameExcept(OWN_SPEC, a.spec, b.spec) &&
    sameExcept(OWN_STATUS, a.status ?? {}, b.status ?? {})
  );
}

type Fields = Readonly<Record<string, unknown>>;

function sameExcept(ignored: ReadonlySet<string>, a: Fields, b: Fields): boolean {
  for (const key in a) if (!ignored.has(key) && !sameJson(a[key], b[key])) return false;
  for (const key in b) if (a[key] === undefined && b[key] !== undefined && !ignored.has(key)) return false;
  return true;
}
