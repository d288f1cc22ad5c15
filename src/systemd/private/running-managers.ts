import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Clock } from '../../runtime/clock.ts';
import { sleep } from '../../runtime/wait.ts';
import { KEEPER } from './keeper.ts';
import { type Launcher, NoSystemdError } from './launcher.ts';
import type { PrivateManager } from './manager.ts';

const POLL_MS = 25;

/** Prepared managers, running until `stop` or the end of this process. Then they go, and `folder` with them. */
export class RunningManagers {
  readonly #managers: readonly PrivateManager[];
  readonly #ended: Promise<void>;
  readonly #release: () => void;
  #complaints = '';
  #hasEnded = false;

  constructor({ prefix, systemd, cgroups }: Launcher, folder: string, managers: readonly PrivateManager[]) {
    this.#managers = managers;
    const script = join(folder, 'keeper.sh');
    writeFileSync(script, KEEPER);
    const command = [...prefix, '/bin/sh', script, folder, systemd, cgroups, ...managers.map(({ home }) => home)];
    // In a session of its own, it is spared the signals that end this process.
    const keeper = spawn('env', command, { detached: true, cwd: '/', stdio: ['pipe', 'ignore', 'pipe'] });
    keeper.stderr.setEncoding('utf8').on('data', (text) => {
      this.#complaints += text;
    });
    keeper.on('error', ({ message }) => {
      this.#complaints += message;
    });
    this.#release = () => keeper.stdin.destroy();
    this.#ended = new Promise((resolve) =>
      keeper.on('close', () => {
        this.#hasEnded = true;
        resolve();
      }),
    );
  }

  /** Throws a NoSystemdError if one of them cannot start. */
  async untilBooted(clock: Clock, signal: AbortSignal): Promise<void> {
    while (!this.#managers.every(({ isListening }) => isListening)) {
      if (this.#hasEnded) throw new NoSystemdError(this.#complaints.trim() || 'no cgroup could be created');
      const failure = this.#managers.find(({ lastWords }) => lastWords)?.lastWords;
      if (failure) throw new NoSystemdError(failure);
      await sleep(clock, POLL_MS, signal);
    }
  }

  /** Gives units five seconds to stop, then kills what is left. */
  stop(): Promise<void> {
    this.#release();
    return this.#ended;
  }
}
