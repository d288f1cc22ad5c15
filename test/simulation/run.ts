import { BUGS, catchesOf } from './planted-bugs.ts';
import { Story } from './story.ts';

const USAGE = `usage: npm run simulate -- SEED             replay one seed, with its story and logs
       npm run simulate -- FROM TO          run a range of seeds
       npm run simulate -- FROM TO STEP     run every STEP-th; with as many as there are genres, one genre
       npm run simulate -- --bugs [NAME…]   find the first seed that catches each planted bug, or these
       npm run simulate -- --bugs FROM TO   count the seeds that catch each`;

/** A bug that no seed up to this one catches has survived. */
const LAST_SEED = 400;

async function runSeeds(from: number, to?: number, step = 1) {
  let failed = 0;
  let count = 0;
  for (let seed = from; seed <= (to ?? from); seed += step, count++) {
    await new Story(seed, to === undefined ? console.log : undefined).run().catch((error) => {
      failed++;
      console.log(
        `seed ${seed} failed: ${to === undefined ? error.message : error.message.split('\n')[0].slice(0, 300)}`,
      );
    });
  }
  console.log(`${count - failed} passed, ${failed} failed`);
  return failed;
}

async function runBugs(from = 1, to?: number) {
  let missed = 0;
  for (const bug of chosen) {
    console.log(`${bug.name}: ${bug.description}`);
    try {
      let count = 0;
      for await (const { seed, failure } of catchesOf(bug, from, to ?? LAST_SEED)) {
        if (count++ === 0) console.log(`  caught by seed ${seed} ${failure}`);
        if (to === undefined) break;
      }
      if (count === 0) throw new Error(`it survives seeds ${from} to ${to ?? LAST_SEED}`);
      if (to !== undefined) console.log(`  ${count} of ${to - from + 1} seeds catch it`);
    } catch (error) {
      missed++;
      console.log(`  NOT CAUGHT: ${error.message}`);
    }
  }
  console.log(`${chosen.length - missed} caught, ${missed} not caught`);
  return missed;
}

const bugs = process.argv[2] === '--bugs';
const words = process.argv.slice(bugs ? 3 : 2);
const named = bugs ? BUGS.filter(({ name }) => words.includes(name)) : [];
const chosen = named.length > 0 ? named : BUGS;
const numbers = words.filter((word) => !named.some(({ name }) => name === word)).map(Number);
const [from, to, step] = numbers;
if (
  !(bugs ? [0, 2] : [1, 2, 3]).includes(numbers.length) ||
  !numbers.every(Number.isInteger) ||
  to < from ||
  step < 1
) {
  console.error(USAGE);
  process.exit(2);
}
process.exitCode = (await (bugs ? runBugs : runSeeds)(from, to, step)) > 0 ? 1 : 0;
