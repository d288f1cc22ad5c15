import { defineConfig } from 'vitest/config';

/** One folder of test/ a tier. Timeouts only end a hung test; none of them measures speed. */
const tier = (name: string, timeout: number, files = `${name}/**/*`) => ({
  test: { name, include: [`test/${files}.test.ts`], testTimeout: timeout, hookTimeout: timeout },
});

const entry = process.env.MATRIX_ENTRY;

export default defineConfig({
  test: {
    // The real tiers mostly wait for leases and servers, so they overlap well on few cores.
    maxWorkers: 4,
    projects: [
      tier('fast', 60_000),
      tier('simulation', 300_000),
      tier('integration', 120_000),
      tier('hosts', 240_000),
      tier('kubernetes', 300_000),
      tier('releases', 600_000),
      // Only under `npm run matrix`: the smoke test, and tests of what only that entry's version has.
      ...(entry ? [tier('matrix', 240_000, `matrix/{smoke,${entry}/*}`)] : []),
    ],
  },
});
