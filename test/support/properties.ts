import fc from 'fast-check';

/** Fixed, so that a failure repeats. `npm run fuzz` sets a fresh seed and many more runs. */
export function check<Values>(property: fc.IProperty<Values>, runs = 200): void {
  const seed = Number(process.env.FUZZ_SEED ?? 20_141_101);
  fc.assert(property, { seed, numRuns: runs * Number(process.env.FUZZ_FACTOR ?? 1) });
}

/** Text made of these pieces, which reaches a grammar's corners far sooner than random characters do. */
export function textOf(pieces: readonly string[], maxLength = 12): fc.Arbitrary<string> {
  return fc.string({ unit: fc.constantFrom(...pieces), maxLength, size: 'max' });
}
