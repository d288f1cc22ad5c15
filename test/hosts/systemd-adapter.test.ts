import { afterAll, beforeAll } from 'vitest';
import { eventually } from '../support/eventually.ts';
import { hostContract } from '../support/host-contract.ts';
import { openTestHost } from '../support/real-host.ts';
import { TestHost } from '../support/testhost.ts';

const machine = new TestHost({ prefix: 'adapter' });
beforeAll(() => machine.powerOn());
afterAll(() => machine.down());

hostContract({ connect: () => openTestHost(machine), eventually });
