import { type Command, Option } from 'commander';
import { printJson } from './json-output.ts';

export type DataFormat = 'json' | 'yaml';

/** Adds `-o`, for JSON, YAML and any formats of the command's own. */
export function addOutputOption(command: Command, ...more: string[]): Command {
  return command.addOption(new Option('-o, --output <format>', 'how to print').choices(['json', 'yaml', ...more]));
}

export function isDataFormat(format: string | undefined): format is DataFormat {
  return format === 'json' || format === 'yaml';
}

export async function printData(format: DataFormat, value: unknown): Promise<void> {
  if (format === 'json') printJson(value);
  else (await import('./yaml-output.ts')).printYaml([value]);
}
