import { randomUUID } from 'node:crypto';
import { compareText } from '../../crd/json.ts';
import { z } from '../../crd/zod.ts';
import { HttpError } from '../http.ts';

const PAGE_SIZE = 100;
const KEPT_LISTINGS = 4;
const KEPT_MS = 30_000;

const tokenSchema = z.object({ listing: z.string(), after: z.string(), filter: z.string() });
type Token = z.infer<typeof tokenSchema>;

export interface Page<Item> {
  /** Undefined when there are none, as fleet leaves an empty list out. */
  readonly items: Item[] | undefined;
  readonly nextPageToken: string | undefined;
}

/**
 * A first page reads the store, and the listing is kept briefly for the pages that follow. A token names the last
 * key served, so it works on any server, and a change between pages neither repeats nor skips another item.
 */
export class Pager<Item> {
  readonly #keyOf: (item: Item) => string;
  readonly #kept = new Map<string, readonly Item[]>();

  constructor(keyOf: (item: Item) => string) {
    this.#keyOf = keyOf;
  }

  async page(query: URLSearchParams, list: (filter: URLSearchParams) => Promise<Item[]>): Promise<Page<Item>> {
    const given = query.get('nextPageToken');
    const token = given ? readToken(given) : { listing: '', after: '', filter: query.toString() };
    const kept = this.#kept.get(token.listing);
    const sorted = kept ?? this.#sorted(await list(new URLSearchParams(token.filter)));
    const start = sorted.findIndex((item) => this.#keyOf(item) > token.after);
    const items = start < 0 ? undefined : sorted.slice(start, start + PAGE_SIZE);
    const last = items?.at(-1);
    if (last === undefined || last === sorted.at(-1)) return { items, nextPageToken: undefined };
    const next: Token = { ...token, listing: kept ? token.listing : this.#keep(sorted), after: this.#keyOf(last) };
    return { items, nextPageToken: Buffer.from(JSON.stringify(next)).toString('base64url') };
  }

  #sorted(items: Item[]): Item[] {
    return items.sort((a, b) => compareText(this.#keyOf(a), this.#keyOf(b)));
  }

  #keep(sorted: readonly Item[]): string {
    const id = randomUUID();
    const [oldest = ''] = this.#kept.keys();
    if (this.#kept.size >= KEPT_LISTINGS) this.#kept.delete(oldest);
    this.#kept.set(id, sorted);
    setTimeout(() => this.#kept.delete(id), KEPT_MS).unref();
    return id;
  }
}

function readToken(text: string): Token {
  try {
    return tokenSchema.parse(JSON.parse(Buffer.from(text, 'base64url').toString()));
  } catch {
    throw new HttpError(400, 'invalid value of nextPageToken query parameter');
  }
}
