/** Why a machine does not suit, worded to follow "1" or "2" in "0/3 machines fit: …", or a machine's name. */
export interface FilterFailure {
  readonly one: string;
  readonly many: string;
  /** Named after `many`, for the first few machines. */
  readonly example?: string;
  /** It would hold for any other instance with the same rules and resources. */
  readonly general?: boolean;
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

/** "0/3 machines fit: 2 lack region=eu, 1 runs web@1.service, which conflicts". */
export function summarize(failures: readonly FilterFailure[]): string {
  if (failures.length === 0) return 'no machine has joined the cluster';
  const causes = new Map<string, FilterFailure[]>();
  for (const failure of failures) {
    const same = causes.get(failure.many);
    if (same) same.push(failure);
    else causes.set(failure.many, [failure]);
  }
  const commonestFirst = [...causes.values()].sort((a, b) => b.length - a.length);
  const more = causes.size > MAX_CAUSES ? ', …' : '';
  return `0/${failures.length} machines fit: ${commonestFirst.slice(0, MAX_CAUSES).map(phrase).join(', ')}${more}`;
}

function phrase(same: readonly FilterFailure[]): string {
  if (same.length === 1) return `1 ${same[0]?.one}`;
  const examples = [...new Set(same.slice(0, MAX_EXAMPLES).flatMap(({ example }) => example ?? []))];
  const listed = examples.length > 0 ? ` (${examples.join(', ')}${same.length > MAX_EXAMPLES ? ', …' : ''})` : '';
  return `${same.length} ${same[0]?.many}${listed}`;
}
