import { describe } from 'vitest';
import { MemoryStore } from '../support/memory-store.ts';
import { storeContract } from '../support/store-contract.ts';

describe('the memory store', () => {
  storeContract('memory', async () => new MemoryStore());
});
