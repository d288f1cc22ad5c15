import type { Cluster } from './cluster.ts';
import type { Process } from './process.ts';

export const FIRST_PORT = 8000;

/** `node server.cjs FIRST_PORT REPLICA VERSION`: answers with its version, and tells systemd when it listens. */
export const HTTP_SERVER = `
const [firstPort, replica, version] = process.argv.slice(2);
if (version === 'broken') process.exit(3);
require('node:http')
  .createServer((_, response) => response.end(version))
  .listen(Number(firstPort) + Number(replica), () => require('node:child_process').exec('systemd-notify --ready'));
`;

// A round is not an instant: one replica may come back and the next go down within it. So a replica that was silent
// is asked again at the end of the round.
const CLIENT = `
const [firstPort, replicas, ...addresses] = process.argv.slice(1);
const ask = (host, port) => new Promise((resolve, reject) =>
  require('node:http').get({ host, port, agent: false }, (response) => response.on('data', resolve)).on('error', reject));
const poll = (replica) => Promise.any(addresses.map((host) => ask(host, Number(firstPort) + replica))).then(String, () => '');
const all = Array.from({ length: replicas }, (_, index) => index + 1);
(async () => {
  for (;;) {
    const answers = await Promise.all(all.map(poll));
    const silent = all.filter((_, index) => !answers[index]);
    const again = silent.length > 1 ? await Promise.all(silent.map(poll)) : [];
    console.log(JSON.stringify([...answers, ...again].filter(Boolean)));
    await new Promise((resolve) => setTimeout(resolve, 40));
  }
})();
`;

/** Asks each replica of HTTP_SERVER, on every machine, over and over. */
export class PollingClient {
  readonly #process: Process;
  #forgotten = 0;

  constructor(cluster: Cluster, replicas: number) {
    const addresses = Object.values(cluster.machines).map(({ port }) => port.address);
    this.#process = cluster.spawn([process.execPath, '-e', CLIENT, `${FIRST_PORT}`, `${replicas}`, ...addresses]);
  }

  /** The answers of the last round. */
  get latest(): string[] | undefined {
    return this.#rounds().at(-1);
  }

  /** How many replicas answered in the worst round. */
  get fewestAnswers(): number {
    return Math.min(...this.#rounds().map(({ length }) => length));
  }

  /** Forgets the rounds so far. */
  forget(): void {
    this.#forgotten += this.#rounds().length;
  }

  async stop(): Promise<void> {
    await this.#process.stop();
  }

  #rounds(): string[][] {
    return this.#process.stdout
      .split('\n')
      .slice(this.#forgotten, -1)
      .map((line) => JSON.parse(line));
  }
}
