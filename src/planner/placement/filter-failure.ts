/** Why a machine does not suit, worded to follow "1" or "2" in "0/3 machines fit: …", or a machine's name. */
export interface FilterFailure {
  readonly one: string;
  readonly many: string;
  /** Named after `many`, for the first few machines. */
  readonly example?: string;
  /** It would hold for any other group of the same shape. */
  readonly general?: boolean;
  /** It would hold for any group that claims at least as many resources. */
  readonly full?: boolean;
  /** It will pass, so it is no reason to move a group that is already there. */
  readonly passing?: boolean;
  /** An instance that is already there may stay if it has nowhere else to go. */
  readonly tolerable?: boolean;
}

export function being(what: string, traits: Partial<FilterFailure> = {}): FilterFailure {
  return { one: `is ${what}`, many: `are ${what}`, general: true, ...traits };
}

export function lacking(what: string, traits: Partial<FilterFailure> = {}): FilterFailure {
  return { one: `lacks ${what}`, many: `lack ${what}`, general: true, ...traits };
}

const MAX_CAUSES = 6;
const MAX_EXAMPLES = 3;

interface Cause {
  readonly first: FilterFailure;
  readonly examples: Set<string>;
  count: number;
}

/** Counts the machines that fail for each cause. */
export class Tally {
  readonly #causes = new Map<string, Cause>();
  #total = 0;

  add(failure: FilterFailure, machines = 1): void {
    const cause = this.#causes.get(failure.many) ?? { first: failure, examples: new Set(), count: 0 };
    if (cause.count < MAX_EXAMPLES && failure.example !== undefined) cause.examples.add(failure.example);
    cause.count += machines;
    this.#causes.set(failure.many, cause);
    this.#total += machines;
  }

  /** "0/3 machines fit: 2 lack region=eu, 1 runs web@1.service, which conflicts". */
  toString(): string {
    if (this.#total === 0) return 'no machine has joined the cluster';
    const commonestFirst = [...this.#causes.values()].sort((a, b) => b.count - a.count);
    const more = commonestFirst.length > MAX_CAUSES ? ', …' : '';
    return `0/${this.#total} machines fit: ${commonestFirst.slice(0, MAX_CAUSES).map(phrase).join(', ')}${more}`;
  }
}

function phrase({ first, examples, count }: Cause): string {
  if (count === 1) return `1 ${first.one}`;
  const listed = examples.size > 0 ? ` (${[...examples].join(', ')}${count > MAX_EXAMPLES ? ', …' : ''})` : '';
  return `${count} ${first.many}${listed}`;
}
