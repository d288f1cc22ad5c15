import type { Command } from 'commander';
import { formatDocuments } from '../../apply/format.ts';
import { addRecursiveOption, readFileOptions } from '../file-options.ts';

export function define(command: Command): void {
  addRecursiveOption(command)
    .argument('<path...>', 'unit files, manifests or folders; - is standard input')
    .action(async (filename: string[], flags: { recursive?: true }) => {
      const inputs = await readFileOptions({ ...flags, filename });
      process.stdout.write(formatDocuments(inputs.map(({ draft }) => draft)));
    });
}
