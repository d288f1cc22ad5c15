import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../test/support/eventually.ts';

export interface Start {
  readonly name: string;
  readonly hostname: string;
  /** Milliseconds since the epoch. */
  readonly time: number;
}

/** What every system runs: a script that notes the time and then sleeps, so the clock stops when it really runs. */
export class Service {
  /** Takes the service's name as its argument. */
  readonly script: string;
  readonly #marks: string;

  /** The folder must be shared with the workers. */
  constructor(folder: string) {
    this.script = join(folder, 'service');
    this.#marks = join(folder, 'marks');
    const lines = ['#!/bin/sh', 'read -r host </etc/hostname', `date "+$1 $host %s%6N" >>${this.#marks}`];
    writeFileSync(this.script, `${lines.join('\n')}\nexec sleep 3600\n`, { mode: 0o755 });
    writeFileSync(this.#marks, '');
    chmodSync(this.#marks, 0o666);
    chmodSync(folder, 0o755);
  }

  starts(): Start[] {
    const lines = readFileSync(this.#marks, 'utf8').split('\n').slice(0, -1);
    return lines
      .map((line) => line.split(' '))
      .map(([name, hostname, µs]) => ({ name, hostname, time: Number(µs) / 1000 }));
  }

  /** Waits until each has started after `since`, and gives the milliseconds from then to the last start. */
  allStarted(names: readonly string[], since: number): Promise<number> {
    const check = () => {
      const times = new Map(this.starts().map(({ name, time }) => [name, time - since]));
      const waiting = names.filter((name) => (times.get(name) ?? -1) < 0);
      if (waiting.length > 0) throw new Error(`${waiting.length} services did not start, such as ${waiting[0]}`);
      return Math.max(...names.map((name) => Number(times.get(name))));
    };
    return eventually(check, { timeoutMs: 120_000, intervalMs: 200 });
  }
}
