import type { Command } from 'commander';
import { COMMAND_GROUPS } from '../../src/cli/commands.ts';
import { buildProgram } from '../../src/cli/program.ts';
import { DEFAULT_CONFIG_FILE, nameOf, SETTING_GROUPS, type SettingGroup, variableOf } from '../../src/config/table.ts';
import { code, page, plain, table } from './markdown.ts';

const INTRODUCTION = `Results go to standard output; progress, warnings and errors to standard error. The exit code is 0 on success, 1 on
failure and 2 on wrong usage. A Unit goes by its \`metadata.name\` or its systemd name, a machine by its name or its
ID. Commands that talk to a store also take the [store settings](#store-settings).`;

const CONFIGURATION = `Each setting is a flag, an environment variable and a key in a YAML file. Flags beat the environment, which beats the
file. The file is the one that \`--config\` or \`FLOTILLA_CONFIG\` names, or else ${code(DEFAULT_CONFIG_FILE)} if it exists.
Secrets have no flag, because every user of a machine can read command lines.`;

export async function commandFiles(): Promise<Record<string, string>> {
  const { commands } = await buildProgram(() => true);
  const groups = Object.entries(COMMAND_GROUPS).map(([heading, entries]) => ({
    heading,
    members: entries.flatMap(({ name }) => commands.filter((command) => command.name() === name).flatMap(leaves)),
  }));
  const link = (command: Command): string => `[${code(titleOf(command))}](#${titleOf(command).replace(' ', '-')})`;
  const text = page(
    '# Commands and configuration',
    INTRODUCTION,
    table(
      ['To', 'Use'],
      groups.map(({ heading, members }) => [heading, members.map(link).join(', ')]),
    ),
    groups.flatMap(({ heading, members }) => [`## ${heading}`, ...members.flatMap(commandSection)]),
    '## Configuration',
    CONFIGURATION,
    Object.entries(SETTING_GROUPS).flatMap(([heading, group]) => [
      `### ${settingsTitle(heading)}`,
      settingsTable(group),
    ]),
  );
  return { 'docs/commands.md': text };
}

function leaves(command: Command): Command[] {
  return command.commands.length > 0 ? command.commands.flatMap(leaves) : [command];
}

function titleOf(command: Command): string {
  return command.parent?.parent ? `${titleOf(command.parent)} ${command.name()}` : command.name();
}

function settingsTitle(heading: string): string {
  return `${heading} settings`;
}

/** Settings are listed once, under Configuration; a command only links to the groups that it takes. */
function commandSection(command: Command): string[] {
  const help = command.createHelp();
  const takes = (key: string): boolean => command.options.some(({ long }) => long === `--${nameOf(key)}`);
  const shared = Object.entries(SETTING_GROUPS).filter(([, group]) =>
    Object.entries(group).every(([key, { secret }]) => secret || takes(key)),
  );
  const listed = ['help', 'config', ...shared.flatMap(([, group]) => Object.keys(group).map(nameOf))];
  const rows = [
    ...help.visibleArguments(command).map((each) => [code(each.name()), plain(help.argumentDescription(each))]),
    ...help
      .visibleOptions(command)
      .filter((option) => !listed.includes(option.name()))
      .map((option) => [code(option.flags), plain(help.optionDescription(option))]),
  ];
  const links = shared
    .filter(([heading]) => heading !== 'Store')
    .map(([heading]) => settingsTitle(heading).toLowerCase())
    .map((title) => `[${title}](#${title.replaceAll(' ', '-')})`);
  return [
    `### ${titleOf(command)}`,
    code(help.commandUsage(command)),
    plain(command.description().replace(/(?<!\.)$/, '.')) +
      (links.length > 0 ? ` It takes the ${links.join(', ')}.` : ''),
    ...(rows.length > 0 ? [table(['Argument', 'Meaning'], rows)] : []),
  ];
}

function settingsTable(group: SettingGroup): string {
  const rows = Object.entries(group).map(([key, setting]) => [
    code(nameOf(key)),
    code(variableOf(key)),
    setting.default ? code(setting.default) : '',
    [plain(setting.description), setting.secret && 'no flag', setting.reloads && 'SIGHUP rereads it']
      .filter(Boolean)
      .join('; '),
  ]);
  return table(['Flag and key', 'Variable', 'Default', 'Meaning'], rows);
}
