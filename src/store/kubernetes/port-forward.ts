/** One exchange with a pod's port, through the API server. */
import type { IncomingMessage } from 'node:http';
import { addAbortSignal } from 'node:stream';
import { text } from 'node:stream/consumers';
import { createWebSocketStream, WebSocket } from 'ws';
import { tryParseJson } from '../../crd/json.ts';
import { abortable } from '../abortable.ts';
import { StoreError } from '../store.ts';
import type { Connection } from './connection.ts';
import { refusal } from './errors.ts';

/** Each message starts with its channel's number, and each channel with the port's. */
const PROTOCOL = 'v4.channel.k8s.io';
const DATA_CHANNEL = 0;
const PORT_BYTES = 2;

export interface PodPort {
  readonly namespace: string;
  readonly pod: string;
  readonly port: number;
}

/** Sends the request, and yields what comes back, no faster than it is taken. */
export async function* forward(
  connection: Connection,
  { namespace, pod, port }: PodPort,
  request: string,
  signal: AbortSignal,
): AsyncGenerator<Buffer> {
  const options = await connection.upgradeOptions(signal);
  if (!options) throw new StoreError('NotFound', 'a port-forward cannot pass a proxy in plain HTTP');
  const url = `${connection.server}/api/v1/namespaces/${namespace}/pods/${pod}/portforward?ports=${port}`;
  const socket = new WebSocket(url, PROTOCOL, { ...options, perMessageDeflate: false });
  const messages = addAbortSignal(signal, createWebSocketStream(socket, { readableObjectMode: true }));
  try {
    const opened = new Promise((resolve, reject) => {
      messages.on('error', reject);
      socket.once('open', resolve).once('unexpected-response', (_, response: IncomingMessage) => {
        const refuse = (body: string): void =>
          reject(refusal(`Kubernetes at ${connection.server}`, response.statusCode, tryParseJson(body)));
        text(response).then(refuse, reject);
      });
    });
    await abortable(opened, signal);
    socket.send(Buffer.concat([Buffer.of(DATA_CHANNEL), Buffer.from(request)]));
    const begun = new Set<number | undefined>();
    for await (const message of messages) {
      if (!Buffer.isBuffer(message)) continue;
      const [channel] = message;
      const payload = message.subarray(begun.has(channel) ? 1 : 1 + PORT_BYTES);
      begun.add(channel);
      if (payload.length === 0) continue;
      if (channel !== DATA_CHANNEL) throw new StoreError('NotFound', `cannot reach the pod ${pod}: ${payload}`);
      yield payload;
    }
  } finally {
    socket.terminate();
    messages.destroy();
  }
}
