import type { Journal, LogQuery } from '../../crd/logs.ts';
import { abortable } from '../../store/abortable.ts';
import type { CallOf, LogRequest } from '../../store/http/protocol.ts';
import { StoreError } from '../../store/store.ts';
import { Handover } from './handover.ts';

type Delivery = Pick<CallOf<'logLines'>, 'lines' | 'end'>;

/** Brings readers of a journal together with the agents that have connected to this server. It stores nothing. */
export class LogRelay {
  readonly #journals = new Map<string, Journal>();
  readonly #readers = new Map<number, { readonly machine: string; readonly deliveries: Handover<Delivery> }>();
  #serial = 0;

  read(machine: string, query: LogQuery, signal: AbortSignal): AsyncIterable<readonly string[]> {
    const journal = this.#journals.get(machine);
    if (!journal) throw new StoreError('NotFound', `the agent of ${machine} is not connected to this server`);
    return journal(query, signal);
  }

  /** A later offer takes its place. Returns the function that withdraws it. */
  offer(machine: string, journal: Journal): () => void {
    this.#journals.set(machine, journal);
    return () => void (this.#journals.get(machine) === journal && this.#journals.delete(machine));
  }

  /** An agent's standing offer: what it is asked for, as long as it stays connected. */
  async *requests(machine: string, signal: AbortSignal): AsyncGenerator<LogRequest> {
    const requests = new Handover<LogRequest>();
    const withdraw = this.offer(machine, (query, reader) => this.#ask(machine, query, requests, reader));
    try {
      for (;;) yield await requests.take(signal);
    } finally {
      withdraw();
      requests.close(new StoreError('Unavailable', `the agent of ${machine} has disconnected`));
    }
  }

  /** Returns when the reader has taken the lines. */
  async deliver({ machine, id, lines, end }: CallOf<'logLines'>, signal: AbortSignal): Promise<void> {
    const reader = this.#readers.get(id);
    if (reader?.machine !== machine) throw READER_LEFT;
    await abortable(reader.deliveries.give({ lines, end }), signal);
  }

  async *#ask(
    machine: string,
    query: LogQuery,
    requests: Handover<LogRequest>,
    signal: AbortSignal,
  ): AsyncGenerator<readonly string[]> {
    const id = ++this.#serial;
    const deliveries = new Handover<Delivery>();
    const unlink = requests.onClose((why) => deliveries.close(why));
    this.#readers.set(id, { machine, deliveries });
    try {
      await abortable(requests.give({ id, query }), signal);
      for (;;) {
        const { lines, end } = await deliveries.take(signal);
        if (lines.length > 0) yield lines;
        if (end?.problem !== undefined) throw new StoreError('Invalid', end.problem);
        if (end) return;
      }
    } finally {
      unlink();
      this.#readers.delete(id);
      deliveries.close(READER_LEFT);
      requests.give({ id }).catch(() => {});
    }
  }
}

const READER_LEFT = new StoreError('NotFound', 'nobody reads these lines');
