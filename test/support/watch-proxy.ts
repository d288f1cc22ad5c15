/**
 * A program: `watch-proxy.ts PORT ETCD_URL FLAG_FILE`. It passes etcd's gRPC calls through, but while FLAG_FILE
 * exists it swallows whatever a watch is sent. The connection and all other calls stay healthy.
 */
import { existsSync } from 'node:fs';
import { connect, createServer } from 'node:http2';

const [port, target, flagFile] = process.argv.slice(2);
const ignore = (): void => {};
const etcd = connect(target);

createServer()
  .on('stream', (client, headers) => {
    const isSwallowed = (): boolean => headers[':path'] === '/etcdserverpb.Watch/Watch' && existsSync(flagFile);
    const upstream = etcd.request(headers).on('error', ignore);
    let trailers = {};
    let deaf = false;
    client.on('error', ignore).pipe(upstream);
    client.on('close', () => upstream.close()).on('wantTrailers', () => client.sendTrailers(trailers));
    upstream.on('response', (response) => {
      const complete = 'grpc-status' in response;
      if (!client.closed) client.respond(response, { endStream: complete, waitForTrailers: !complete });
    });
    upstream.on('data', (chunk) => {
      // A stream that missed one message never gets another, or it would have a gap that etcd never leaves.
      deaf ||= isSwallowed();
      if (!deaf && client.writable) client.write(chunk);
    });
    upstream.on('trailers', (received) => {
      trailers = received;
    });
    upstream.on('end', () => client.end());
  })
  .listen(Number(port), () => console.log('listening'));
