import { defineConfig } from 'vitest/config';

/** One folder of test/ a tier. Timeouts only end a hung test; none of them measures speed. */
const tier = (name: string, timeout: number) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: timeout, hookTimeout: timeout },
});

export default defineConfig({
  test: {
    // The real tiers mostly wait for leases and servers, so they overlap well on few cores.
    maxWorkers: 3,
    projects: [
      tier('fast', 60_000),
      tier('simulation', 300_000),
      tier('integration', 120_000),
      tier('hosts', 240_000),
      tier('kubernetes', 300_000),
      tier('releases', 600_000),
    ],
  },
});
