import { type Command, Option } from 'commander';
import { DEFAULT_CONFIG_FILE, nameOf, type Setting, type SettingGroup } from '../config/table.ts';

/** Adds a flag for each setting, and `--config`. */
export function addSettings(command: Command, group: SettingGroup, heading?: string): Command {
  const add = (option: Option): Command => command.addOption(heading ? option.helpGroup(heading) : option);
  if (!command.options.some(({ long }) => long === '--config')) {
    add(new Option('--config <file>', `a YAML file of settings (default: ${DEFAULT_CONFIG_FILE}, if it exists)`));
  }
  for (const [key, setting] of Object.entries(group)) optionsFor(nameOf(key), setting).forEach(add);
  return command;
}

function optionsFor(name: string, { argument, description, default: fallback, secret, repeats }: Setting): Option[] {
  if (secret) return [];
  if (!argument) return [new Option(`--${name}`, description), new Option(`--no-${name}`).hideHelp()];
  const option = new Option(`--${name} <${argument}>`, description + (fallback ? ` (default: ${fallback})` : ''));
  return [repeats ? option.argParser((next, before?: string) => (before ? `${before},${next}` : next)) : option];
}
