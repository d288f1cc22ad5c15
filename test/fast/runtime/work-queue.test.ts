import { describe, expect, it, onTestFinished } from 'vitest';
import { sleep } from '../../../src/runtime/wait.ts';
import { WorkQueue } from '../../../src/runtime/work-queue.ts';
import { testContext, VirtualClock } from '../../support/virtual-clock.ts';

function started(work, concurrency = 4) {
  const clock = new VirtualClock();
  const runs = [];
  const queue = new WorkQueue('test', testContext(clock), concurrency, (key, signal) => {
    runs.push(`${key}@${clock.now()}`);
    return work(key, clock, signal);
  });
  const stop = new AbortController();
  const running = queue.run(stop.signal);
  onTestFinished(() => stop.abort());
  return { clock, queue, runs, stop, running };
}

describe('the work queue', () => {
  it('runs a key once however often it was added', async () => {
    const { clock, queue, runs } = started(async () => {});
    for (const key of ['a', 'a', 'b', 'a']) queue.add(key);
    await clock.advance(1000);
    expect(runs).toEqual(['a@0', 'b@0']);
  });

  it('lets timers run during a long row of keys that wait for nothing', async () => {
    const { clock, queue, runs } = started(async () => {});
    let runsBeforeTimer = 0;
    clock.after(0, () => (runsBeforeTimer = runs.length));
    for (let key = 0; key < 5000; key++) queue.add(`${key}`);
    await new Promise(setImmediate);
    await clock.advance(1);
    expect(runsBeforeTimer).toBeLessThan(500);
    expect(runs).toHaveLength(5000);
  });

  it('runs a key that is added mid-run once more, never concurrently', async () => {
    const { clock, queue, runs } = started((_, clock, signal) => sleep(clock, 100, signal));
    queue.add('a');
    await clock.advance(10);
    queue.add('a');
    queue.add('a');
    await clock.advance(1000);
    expect(runs).toEqual(['a@0', 'a@100']);
  });

  it('keeps the earlier deadline', async () => {
    const { clock, queue, runs } = started(async () => {});
    for (const ms of [300, 100, 200]) queue.addAfter('a', ms);
    await clock.advance(1000);
    expect(runs).toEqual(['a@100']);
  });

  it('backs a failing key off, up to a ceiling, without holding up another', async () => {
    const { clock, queue, runs } = started(async (key) => {
      if (key === 'bad') throw new Error('no');
    }, 1);
    queue.add('bad');
    queue.add('good');
    await clock.advance(120_000);
    const times = runs.filter((run) => run.startsWith('bad')).map((run) => Number(run.slice(4)));
    const gaps = times.slice(1).map((time, i) => time - times[i]);
    expect(runs[1]).toBe('good@0');
    expect(gaps[0]).toBeLessThanOrEqual(50);
    expect(gaps.at(-1)).toBeGreaterThanOrEqual(5000);
    expect(Math.max(...gaps)).toBeLessThanOrEqual(10_000);
  });

  it('ends its running work and starts no more when stopped', async () => {
    const { clock, queue, runs, stop, running } = started((_, clock, signal) => sleep(clock, 100, signal), 1);
    queue.add('a');
    queue.add('b');
    await clock.advance(10);
    stop.abort();
    await clock.resolve(running, 0);
    await clock.advance(1000);
    expect(runs).toEqual(['a@0']);
  });
});
