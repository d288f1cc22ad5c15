import type { Agent } from '../controllers/agent/agent.ts';
import type { Journal } from '../crd/logs.ts';
import type { LocalHost } from '../systemd/open-host.ts';
import { quote } from '../unit/error.ts';

/** The journal of the instances that the agent manages, and of no other unit. It is loaded at the first request. */
export function managedJournal(host: Pick<LocalHost, 'openJournal'>, agent: Pick<Agent, 'manages'>): Journal {
  let journal: Promise<Journal> | undefined;
  return async function* (query, signal): AsyncGenerator<readonly string[]> {
    if (!agent.manages(query.unitName)) {
      throw new Error(`Flotilla has not installed ${quote(query.unitName)} on this machine`);
    }
    journal ??= host.openJournal();
    yield* (await journal)(query, signal);
  };
}
