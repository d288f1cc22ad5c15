/** Runs the property tests of the readers with fresh seeds: `npm run fuzz -- [ROUNDS]`. A failure prints its seed. */
import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';

const rounds = Number(process.argv[2] ?? 1);

for (let round = 0; round < rounds && !process.exitCode; round++) {
  const env = { FUZZ_SEED: String(randomInt(2 ** 31)), FUZZ_FACTOR: '50', ...process.env };
  console.log(`FUZZ_SEED=${env.FUZZ_SEED} npm run fuzz`);
  const args = ['vitest', 'run', 'test/fast/reader-properties.test.ts'];
  process.exitCode = spawnSync('npx', args, { env, stdio: 'inherit' }).status ?? 1;
}
