import { join } from 'node:path';

/** The command of an HTTP server on the loopback that always gives this status. The stand-in host knows it too. */
export function answering(port: number | string, status: number): string {
  return `${process.execPath} ${join(import.meta.dirname, 'answer.js')} ${port} ${status}`;
}
