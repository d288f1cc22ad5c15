import { type Command, Option } from 'commander';
import { print } from './terminal.ts';

export type DataFormat = 'json' | 'yaml';

/** Adds `-o`, for JSON, YAML and any formats of the command's own. */
export function addOutputOption(command: Command, ...more: string[]): Command {
  return command.addOption(new Option('-o, --output <format>', 'how to print').choices(['json', 'yaml', ...more]));
}

export function isDataFormat(format: string | undefined): format is DataFormat {
  return format === 'json' || format === 'yaml';
}

/** Lossless: in JSON, what `print` escapes can stand only inside a string, where the escape reads back. */
export async function printData(format: DataFormat, value: unknown): Promise<void> {
  if (format === 'json') print(JSON.stringify(value, undefined, 2));
  else process.stdout.write((await import('../apply/format.ts')).formatDocuments([value]));
}
