import { expect, test } from 'vitest';
import { SERVICE } from '../../support/agent-desk.ts';
import { agentWorld } from '../../support/agent-world.ts';

const WARNED = [expect.stringContaining('systemd ignores Usr=')];

/** A unit with a mistyped key, and then another unit every half second. */
async function arrivals(count: number) {
  const world = await agentWorld();
  await world.desk.assign('typo.service', { content: `${SERVICE}Usr=web\n` });
  for (let index = 0; index < count; index++) {
    await world.clock.advance(500);
    await world.desk.assign(`next-${index}.service`);
  }
  return world;
}

test('looks for ignored lines once units have stopped arriving', async () => {
  const world = await arrivals(8);
  expect(world.desk.status('typo.service')).toMatchObject({ outcome: 'Ready' });
  expect(world.desk.status('typo.service').warnings).toBeUndefined();
  await world.clock.advance(2000);
  expect(world.desk.status('typo.service').warnings).toEqual(WARNED);
});

test('looks for ignored lines although units never stop arriving', async () => {
  const world = await arrivals(24);
  expect(world.desk.status('typo.service').warnings).toEqual(WARNED);
});
