/** As much of the library as a port-forward uses. */
declare module 'ws' {
  import type { EventEmitter } from 'node:events';
  import type { RequestOptions } from 'node:https';
  import type { Duplex, DuplexOptions } from 'node:stream';

  export class WebSocket extends EventEmitter {
    constructor(url: string, protocol: string, options: RequestOptions & { readonly perMessageDeflate: boolean });
    send(data: Uint8Array): void;
    terminate(): void;
  }

  export function createWebSocketStream(socket: WebSocket, options: DuplexOptions): Duplex;
}
