import { StoreError } from './store.ts';

const MINIMUM = { etcd: [3, 4], Kubernetes: [1, 31] } as const;

/** A server that Flotilla cannot run on. Waiting does not help. */
export class UnsupportedServer extends StoreError {
  constructor(message: string) {
    super('Invalid', message);
  }
}

/** A version that is unknown or unreadable passes: a proxy or a role may hide it. */
export function checkVersion(store: string, product: keyof typeof MINIMUM, version: string | undefined): void {
  const [, major, minor] = (/^v?(\d+)\.(\d+)/.exec(version ?? '') ?? []).map(Number);
  if (major === undefined || minor === undefined) return;
  const [leastMajor, leastMinor] = MINIMUM[product];
  if (major > leastMajor || (major === leastMajor && minor >= leastMinor)) return;
  throw new UnsupportedServer(
    `${store} is version ${version}, but Flotilla needs ${product} ${leastMajor}.${leastMinor} or later`,
  );
}
