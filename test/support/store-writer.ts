// A process that increments a counter in the store named by its first argument, and prints each acknowledged value.
import { writeSync } from 'node:fs';
import { openBackend } from '../../src/config/open-backend.ts';
import { isStoreError } from '../../src/store/store.ts';

const [url, increments] = process.argv.slice(2);
const { store } = await openBackend({ store: url, storeTimeoutMs: 60_000 });
const { signal } = new AbortController();

for (let done = 0; done < Number(increments); ) {
  const counter = await store.get('Unit', 'counter', signal);
  if (!counter) throw new Error('the counter is gone');
  const count = Number(counter.metadata.labels?.count ?? 0) + 1;
  try {
    await store.update(counter, { labels: { count: String(count) } }, signal);
    writeSync(1, `${count}\n`);
    done++;
  } catch (error) {
    if (!isStoreError(error, 'Conflict')) throw error;
  }
}
await store.close();
