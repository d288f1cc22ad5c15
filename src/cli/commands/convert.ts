import type { Command } from 'commander';
import { addRecursiveOption, readFileOptions } from '../file-options.ts';
import { printYaml } from '../yaml-output.ts';

export function define(command: Command): void {
  addRecursiveOption(command)
    .argument('<path...>', 'unit files, manifests or folders; - is standard input')
    .action(async (filename: string[], flags: { recursive?: true }) => {
      const inputs = await readFileOptions({ ...flags, filename });
      printYaml(inputs.map(({ draft }) => draft));
    });
}
