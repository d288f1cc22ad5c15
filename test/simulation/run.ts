// `npm run simulate -- SEED` replays one seed with its story and logs; `npm run simulate -- FROM TO` runs a range.
import { Story } from './story.ts';

const [from, to] = process.argv.slice(2).map(Number);
if (!Number.isInteger(from) || (to !== undefined && !(to >= from))) {
  console.error('usage: npm run simulate -- SEED | FROM TO');
  process.exit(2);
}

let failed = 0;
for (let seed = from; seed <= (to ?? from); seed++) {
  await new Story(seed, to === undefined ? console.log : undefined).run().catch((error) => {
    failed++;
    console.log(
      `seed ${seed} failed: ${to === undefined ? error.message : error.message.split('\n')[0].slice(0, 300)}`,
    );
  });
}
console.log(`${(to ?? from) - from + 1 - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
