import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { inNamespace } from './network.ts';
import type { Outcome } from './process.ts';

/** The command line in one lasting process, for tests that poll: a start costs far more than the read. */
export class WarmCli {
  readonly #child;
  readonly #answers;

  constructor(netns: string) {
    const [program, ...args] = inNamespace(netns, [process.execPath, join(import.meta.dirname, 'warm-cli.js')]);
    this.#child = spawn(program, args, { stdio: ['pipe', 'pipe', 'inherit'] });
    this.#answers = createInterface(this.#child.stdout)[Symbol.asyncIterator]();
  }

  async attempt(args: readonly string[], env: Record<string, string>): Promise<Outcome> {
    this.#child.stdin.write(`${JSON.stringify({ args, env })}\n`);
    return JSON.parse((await this.#answers.next()).value);
  }

  close(): void {
    this.#child.stdin.end();
  }
}
