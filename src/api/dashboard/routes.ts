import assert from 'node:assert';
import { readdir, readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { decode, objectName } from '../../crd/resource.ts';
import { UnitKind } from '../../crd/unit.ts';
import type { Context } from '../../runtime/context.ts';
import { Collection } from '../../store/collection.ts';
import type { Store } from '../../store/store.ts';
import { type Handler, HttpError, type Route, type Routes, send, sendJson } from '../http.ts';
import { redacted } from '../objects/views.ts';
import { Feed } from './feed.ts';
import { unitDetails } from './views.ts';

const PAGE_FOLDER = new URL('../../../dashboard/', import.meta.url);
const TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.css': 'text/css',
  '.js': 'text/javascript',
  '.svg': 'image/svg+xml',
};
const MAX_VIEWERS = 64;

export async function dashboardRoutes(store: Store, context: Context): Promise<Routes> {
  let feed: Feed | undefined;
  const events: Handler = ({ response, signal }) => {
    if (!feed?.viewers) feed = new Feed(store, context);
    if (feed.viewers >= MAX_VIEWERS) throw new HttpError(503, `${MAX_VIEWERS} dashboards are open already`);
    return feed.stream(response, signal);
  };
  const details: Handler = async ({ response, name, caller, signal }) => {
    const unit = objectName.safeParse(name).success && (await new Collection(store, UnitKind).get(name, signal));
    if (!unit) throw new HttpError(404, 'unit does not exist');
    const shown = decode(UnitKind, caller.role === 'admin' ? unit : redacted(unit));
    assert(shown.valid, 'redaction keeps an object valid');
    sendJson(response, unitDetails(shown.object));
  };
  return {
    ...(await pageRoutes()),
    '/dashboard/events': { methods: { GET: events } },
    '/dashboard/units/*': { methods: { GET: details } },
  };
}

/** The page itself holds nothing about the cluster, and must load before it can present a token. */
async function pageRoutes(): Promise<Routes> {
  const routes: Record<string, Route> = {};
  for (const file of await readdir(PAGE_FOLDER)) {
    const type = TYPES[extname(file)];
    if (!type) continue;
    const body = await readFile(new URL(file, PAGE_FOLDER));
    routes[file === 'index.html' ? '/' : `/dashboard/${file}`] = {
      audience: 'open',
      methods: { GET: ({ response }) => send(response, 200, `${type}; charset=utf-8`, body) },
    };
  }
  return routes;
}
