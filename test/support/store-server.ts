import { createPublicKey, randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { onTestFinished } from 'vitest';
import { authorityCertificate, newKey, pemOf, serverCertificate } from '../../src/api/certificates.ts';
import { openApi } from '../../src/api/serve.ts';
import { openBackend } from '../../src/config/open-backend.ts';
import { TOKEN } from '../../src/crd/annotations.ts';
import { sha256 } from '../../src/crd/json.ts';
import { LeaseKind } from '../../src/crd/lease.ts';
import { draft } from '../../src/crd/resource.ts';
import { formatToken, type Grant, tokenLeaseName } from '../../src/crd/token.ts';
import { noLog } from '../../src/runtime/context.ts';
import { fingerprintOf } from '../../src/store/http/trust.ts';
import type { Store } from '../../src/store/store.ts';
import { context } from './api.ts';
import { PATIENT } from './open-store.ts';
import { never, unique } from './store-contract.ts';

setMaxListeners(0, never);

const AUTHORITY = newKey();

/** The API with TLS in front of a store, in this process and with no controllers. */
export async function serveStore(store: Store, { authority = AUTHORITY, issuedAt = new Date() } = {}) {
  const [key, ca] = [newKey(), await authorityCertificate(authority, issuedAt)];
  const tls = { cert: (await serverCertificate(authority, key, ['127.0.0.1'], issuedAt)) + ca, key: pemOf(key) };
  const logged = [];
  const record = (fields, message) => logged.push({ ...fields, message });
  const log = { ...noLog, info: record, warn: record, error: record };
  const endpoints = [{ type: 'tcp', host: '127.0.0.1', port: 0 } as const];
  const api = await openApi({ store, context: { ...context, log }, endpoints, access: { tokens: [], tls } });
  const [url] = api.urls;

  async function issue(role: Grant['role'], more: Partial<Grant> = {}, name = unique(role)) {
    const secret = randomBytes(32).toString('hex');
    const annotations = { [TOKEN]: JSON.stringify({ role, sha256: sha256(secret), ...more }) };
    await store.create(draft(LeaseKind, { name: tokenLeaseName(name), annotations }, {}), never);
    return formatToken({ role, authority: fingerprintOf(createPublicKey(AUTHORITY)), secret, name });
  }

  async function connect(token: string, settings = {}) {
    const backend = await openBackend({ ...PATIENT, store: url, token, ...settings });
    onTestFinished(() => backend.store.close());
    return backend;
  }

  /** An agent's backend. It joins at its first call. */
  async function agent(
    machine: string,
    { token = undefined, machineID = `${machine}-id`, disk = { text: undefined } } = {},
  ) {
    const backend = await connect(token ?? (await issue('join')));
    const save = async (text) => void Object.assign(disk, { text });
    await backend.servers.actAsMachine({ machine, machineID, load: async () => disk.text, save });
    return backend;
  }

  return { api, url, ca, logged, issue, connect, agent };
}

export async function serveStoreForTest(...args: Parameters<typeof serveStore>) {
  const server = await serveStore(...args);
  onTestFinished(server.api.close);
  return server;
}

/** For the contract suite: an admin's way to this store. Closing it closes all. */
export async function throughServer(store: Store): Promise<Store> {
  const { api, url, issue } = await serveStore(store);
  const { store: client } = await openBackend({ ...PATIENT, store: url, token: await issue('admin') });
  const closeClient = client.close.bind(client);
  client.close = async () => {
    await closeClient();
    api.close();
    await store.close();
  };
  return client;
}
