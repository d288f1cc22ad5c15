import { messageOf } from '../crd/errors.ts';
import type { Context } from '../runtime/context.ts';
import { sleep, type Task } from '../runtime/wait.ts';
import type { Backend } from '../store/backend.ts';

/** A watch that is further behind than this lists again. */
const HISTORY_TTLS = 4;

/** For the leader: every few TTLs, drops the history from before its previous round. */
export function compaction(backend: Backend, { clock, log }: Context, ttlSeconds: number): Task {
  return async (signal) => {
    for (let previous: string | undefined; ; await sleep(clock, HISTORY_TTLS * ttlSeconds * 1000, signal)) {
      try {
        // Nothing is in this partition, so the listing is only a revision.
        const { revision } = await backend.store.list('Machine', { machine: '-' }, signal);
        const due = previous;
        previous = revision;
        if (due === undefined) continue;
        await backend.upkeep?.compact?.(due, signal);
        log.debug({ revision: due }, 'compacted etcd');
      } catch (error) {
        signal.throwIfAborted();
        log.warn({ error: messageOf(error) }, 'cannot compact etcd');
      }
    }
  };
}
