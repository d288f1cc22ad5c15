/** The real agent of each release, fitted to the working tree's stand-ins. Importing this builds any that is missing. */
import { existsSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { StoreError } from '../../src/store/store.ts';
import { Refusal } from '../../src/systemd/systemd.ts';
import { RELEASES, type Release } from '../support/releases.ts';
import { requires } from '../support/tools.ts';
import type { AgentVersion } from './agent-version.ts';

export const RELEASED: AgentVersion[] = [];
for (const release of RELEASES) {
  // Asked in this order, a scratch copy without the history can use what its origin has built.
  if (!existsSync(release.folder) && requires(...release.needs)) await release.build();
  if (existsSync(release.folder)) RELEASED.push(await load(release));
}

async function load(release: Release): Promise<AgentVersion> {
  const paths = ['controllers/agent/agent', 'signing/payload', 'store/store', 'systemd/systemd'];
  const modules = paths.map((path) => import(pathToFileURL(release.path(`dist/${path}.js`)).href));
  const theirs = Object.assign({}, ...(await Promise.all(modules)));
  // A release judges errors by instanceof, against its own copy of each class.
  const translate = (error: unknown) => {
    if (error instanceof StoreError) return new theirs.StoreError(error.code, error.message);
    return error instanceof Refusal ? new theirs.Refusal(error.code, error.message) : error;
  };
  return {
    name: `release ${release.name}`,
    revisionPayload: theirs.revisionPayload,
    createAgent: ({ store, host, ...rest }) => {
      // The first release calls a daemon-reload `reload`.
      const systemd = translating({ ...host.systemd, reload: host.systemd.daemonReload }, translate);
      return new theirs.Agent({ ...rest, store: translating(store, translate), host: { ...host, systemd } });
    },
  };
}

/** The same object, but for the errors with which its promises and streams fail. */
function translating<T extends object>(target: T, translate: (error: unknown) => unknown): T {
  const rethrow = (error: unknown) => {
    throw translate(error);
  };
  async function* stream(source: AsyncIterable<unknown>) {
    try {
      yield* source;
    } catch (error) {
      rethrow(error);
    }
  }
  return new Proxy(target, {
    get(_, key) {
      const member = target[key];
      if (typeof member !== 'function') return member;
      return (...args) => {
        const result = member.apply(target, args);
        if (result instanceof Promise) return result.catch(rethrow);
        return result?.[Symbol.asyncIterator] ? stream(result) : result;
      };
    },
  });
}
