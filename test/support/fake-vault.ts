import { NoSuchSecret, type SecretSources } from '../../src/secrets/source.ts';

/** A unit's `secrets`, with the field `key` of this path. */
export const fromVault = (path = 'secret/app') => ({ key: { vault: { path, key: 'key' } } });

export class FakeVault {
  down = false;
  readonly #entries = new Map<string, { version: string; values: Map<string, Buffer> }>();
  #writes = 0;

  put(path: string, data: Record<string, string>) {
    const values = new Map(Object.entries(data).map(([key, value]) => [key, Buffer.from(value)]));
    this.#entries.set(path, { version: String(++this.#writes), values });
  }

  delete(path: string) {
    this.#entries.delete(path);
  }

  peek(path = 'secret/app') {
    return this.#entries.get(path)?.values.get('key')?.toString();
  }

  readonly read: SecretSources['vault'] = async ({ path }) => {
    if (this.down) throw new Error('cannot reach Vault');
    const entry = this.#entries.get(path);
    if (!entry) throw new NoSuchSecret('Vault has no such path');
    return entry;
  };
}
