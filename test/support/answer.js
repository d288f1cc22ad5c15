// answer PORT STATUS: an HTTP server on 127.0.0.1 that answers each request with that status.
import { createServer } from 'node:http';

const [port, status] = process.argv.slice(2).map(Number);
createServer((_, response) => response.writeHead(status, { location: '/elsewhere' }).end()).listen(port, '127.0.0.1');
