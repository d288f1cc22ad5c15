import { defineConfig } from 'vitest/config';

/** One folder of test/ a tier. Timeouts only end a hung test; none of them measures speed. */
const tier = (name: string, timeout: number, files = `${name}/**/*`, env = {}) => ({
  test: { name, include: [`test/${files}.test.ts`], testTimeout: timeout, hookTimeout: timeout, env },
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
      // The fault tests once more, with every agent joined through the servers.
      tier('through-server', 240_000, 'hosts/{fencing,outages,store-loss,host-faults,machine-lifecycle}', {
        THROUGH_SERVER: 'true',
      }),
      tier('kubernetes', 300_000),
      tier('releases', 600_000),
      // Only under `npm run matrix`: the smoke test, and tests of what only that entry's version has.
      ...(entry ? [tier('matrix', 240_000, `matrix/{smoke,${entry}/*}`)] : []),
    ],
  },
});
