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

/** How many sockets systemd passed to this very process. */
export function passedSockets(): number {
  return process.env.LISTEN_PID === String(process.pid) ? Number(process.env.LISTEN_FDS ?? 0) : 0;
}

/** Passed sockets are served unasked, so that a unit file needs no flag that would override the other addresses. */
export function withPassedSockets(endpoints: readonly Endpoint[] = []): readonly Endpoint[] {
  const listed = endpoints.some(({ type }) => type === 'systemd');
  return listed || passedSockets() === 0 ? endpoints : [...endpoints, { type: 'systemd' }];
}
