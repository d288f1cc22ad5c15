import type { Command } from 'commander';
import { formatDocuments } from '../../apply/format.ts';
import { usageError } from '../../config/exit.ts';
import { convertRegistry } from '../../fleet/registry.ts';
import { parseDump } from '../../fleet/registry-dump.ts';
import { loadFiles } from '../../input/files.ts';
import { InputError, Report } from '../../input/problems.ts';
import { parseFiles } from '../../input/read.ts';
import { dropInAt } from '../../input/strays.ts';
import { addRecursiveOption, nothingFound } from '../file-options.ts';
import { convertFleetSettings } from '../fleet-settings.ts';
import { withLeanHeap } from '../lean-heap.ts';
import { warn } from '../terminal.ts';

interface ConvertFlags {
  readonly recursive?: true;
  readonly keepMachines?: true;
  readonly fleetSettings?: true;
}

export function define(command: Command): void {
  addRecursiveOption(command)
    .argument('<path...>', "unit files, manifests, folders or a dump of fleet's registry; - is standard input")
    .option('--keep-machines', 'pin each unit of a dump to the machine that fleet had given it')
    .option('--fleet-settings', "print a file for --config from fleet's settings; implied by names ending in .conf")
    .action(async (filename: string[], flags: ConvertFlags) => {
      if (flags.fleetSettings || filename.every((path) => path.endsWith('.conf') && !dropInAt(path))) {
        process.stdout.write(await convertFleetSettings(filename));
        return;
      }
      await withLeanHeap(() => convert(filename, flags));
    });
}

async function convert(filename: string[], flags: ConvertFlags): Promise<void> {
  const report = new Report({ warn });
  const files = (await loadFiles(filename, flags, report)).map((file) => ({ ...file, dump: parseDump(file.text) }));
  const inputs = parseFiles(
    files.filter(({ dump }) => !dump),
    report,
  );
  const dumps = files.flatMap(({ path, dump }) => (dump ? { path, ...convertRegistry(dump, flags) } : []));
  if (flags.keepMachines && dumps.length === 0) throw usageError("--keep-machines needs a dump of fleet's registry");

  // One damaged entry should not hold up a migration, so the rest is printed before the failure.
  const drafts = [...inputs.map(({ draft }) => draft), ...dumps.flatMap((dump) => dump.drafts)];
  process.stdout.write(formatDocuments(drafts));
  const leftOut = dumps.flatMap(({ path, problems }) => problems.map((message) => ({ file: path, message })));
  if (leftOut.length > 0) throw new InputError(leftOut);
  if (drafts.length === 0) throw nothingFound({ ...flags, filename });
}
