import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { MAIN } from '../../test/support/cli.ts';
import { unitManifest } from '../../test/support/cluster.ts';
import { median, numbered, timed } from '../measure.ts';
import { atMost, heading, line } from '../report.ts';
import type { Sizes } from '../sizes.ts';
import { temporaryFolder, withCleanup } from '../systems/system.ts';

const UNITS = 20;

export function commandLine({ commandRuns }: Sizes): Promise<void> {
  return withCleanup(async (defer) => {
    const env = { ...process.env, FLOTILLA_STORE: `sqlite:${join(temporaryFolder(defer), 'store.db')}` };
    const node = (args: string[], input = '') => execFileSync(process.execPath, args, { env, input, stdio: 'pipe' });
    const units = numbered('web', UNITS).map((name) =>
      unitManifest(name, { content: '[Service]\nExecStart=/bin/true\n' }),
    );
    node([MAIN, 'apply', '-f', '-'], units.join('---\n'));

    // In turns, so that a change in the machine's load hits all three alike.
    const commands = [
      ['-e', '0'],
      [MAIN, '--help'],
      [MAIN, 'get', 'units'],
    ];
    const times = commands.map((): number[] => []);
    for (let run = 0; run < commandRuns; run++) {
      for (const [index, args] of commands.entries()) times[index].push(await timed(() => node(args)));
    }
    const [bare, help, get] = times.map(median);

    heading('cli', `start-up, median of ${commandRuns}`);
    line('node -e 0', bare, 'ms');
    line('flotilla --help', help, 'ms');
    line(`flotilla get units (${UNITS} units on SQLite)`, get, 'ms');
    atMost('--help / node', help / bare, '×', 3);
    atMost('get units / node', get / bare, '×', 6);
  });
}
