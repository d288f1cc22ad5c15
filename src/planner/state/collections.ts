/** Empties the set, and returns what it held. */
export function drain(names: Set<string>): string[] {
  const all = [...names];
  names.clear();
  return all;
}

/** A count that comes to zero is dropped. */
export function tally<Key>(counts: Map<Key, number>, key: Key, step: number): void {
  const count = (counts.get(key) ?? 0) + step;
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
}
