export interface EtcdLocation {
  readonly secure: boolean;
  /** Each is HOST:PORT. */
  readonly endpoints: readonly string[];
  /** Starts with a slash and does not end with one. */
  readonly prefix: string;
}

const ENDPOINT = /^(\[[0-9a-f:.]+\]|[\w.-]+)(?::(\d+))?$/i;
const DEFAULT_PORT = 2379;
const DEFAULT_PREFIX = '/flotilla';

/** Its URL, with every default filled in. */
export function describeEtcd({ secure, endpoints, prefix }: EtcdLocation): string {
  return `${secure ? 'etcds' : 'etcd'}://${endpoints.join(',')}${prefix}`;
}

/** Reads `etcd://HOST:PORT[,HOST:PORT][/PREFIX]`, or says what is wrong with it. */
export function parseEtcdURL(url: string): EtcdLocation | { readonly problem: string } {
  // Checked first, so that no message repeats a password.
  if (url.includes('@')) return { problem: 'give the user and password as --etcd-username and --etcd-password-file' };
  const [, scheme, hosts = '', path = ''] = /^(etcds?):\/\/([^/]*)(.*)$/s.exec(url) ?? [];
  if (!scheme) return { problem: 'an etcd store is written etcd://HOST:PORT[,HOST:PORT][/PREFIX]' };
  const endpoints: string[] = [];
  for (const entry of hosts.split(',')) {
    const [, host, port = DEFAULT_PORT] = ENDPOINT.exec(entry) ?? [];
    if (!host || Number(port) < 1 || Number(port) > 65_535) {
      return { problem: `${JSON.stringify(entry)} is not HOST:PORT` };
    }
    endpoints.push(`${host}:${port}`);
  }
  const prefix = path.replace(/\/$/, '') || DEFAULT_PREFIX;
  if (!/^(\/[\w.-]+)+$/.test(prefix)) {
    return {
      problem: `the prefix ${JSON.stringify(prefix)} may hold only letters, digits, "_", "." and "-" between slashes`,
    };
  }
  return { secure: scheme === 'etcds', endpoints, prefix };
}
