import { isIPv6 } from 'node:net';

export interface TcpEndpoint {
  readonly type: 'tcp';
  /** Empty for every address. */
  readonly host: string;
  readonly port: number;
}

/** `systemd` stands for the sockets that socket activation passes. */
export type Endpoint = TcpEndpoint | { readonly type: 'unix'; readonly path: string } | { readonly type: 'systemd' };

export function hostAndPort(host: string, port: number): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}
