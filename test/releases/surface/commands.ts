import { readFileSync } from 'node:fs';
import { run } from '../../support/process.ts';
import type { Build } from '../../support/releases.ts';

/** A command's flags, arguments and subcommands, and theirs, as `--help` lists them. */
export async function commandsOf(build: Build, words: readonly string[] = []): Promise<string[]> {
  const help = await run([...build.flotilla, ...words, '--help']);
  const command = ['flotilla', ...words].join(' ');
  // An entry is indented by two spaces, and the further lines of its description by more.
  const entries = help.replace(/\n {3,}/g, ' ').match(/(?<=^ {2})\S.*/gm) ?? [];
  const usage = /^Usage: (.*)/.exec(help)[1].split(' ');
  const places = usage.filter((word) => /^[[<]/.test(word) && word !== '[options]');
  const hasSubcommands = places.includes('[command]');
  const own = [...entries.flatMap(flagFacts), ...(hasSubcommands ? [] : places.flatMap(argumentFacts))];
  const facts = [command, ...own.map((fact) => `${command} ${fact}`)];
  for (const entry of hasSubcommands ? entries : []) {
    const name = /^[a-z][\w-]*/.exec(entry)?.[0];
    if (name && name !== 'help') facts.push(...(await commandsOf(build, [...words, name])));
  }
  return facts;
}

function flagFacts(entry: string): string[] {
  const [, names, value] = /^((?:-[\w-]+, )*-[\w-]+)(?: ([[<]\S+))?/.exec(entry) ?? [];
  const choices = /\(choices: (.*?)\)/.exec(entry)?.[1].match(/(?<=")[\w-]+(?=")/g) ?? [];
  const forms = [
    ...(value?.startsWith('<') ? [] : ['']),
    ...(value ? [' VALUE'] : []),
    ...(value?.match(/\w\.\.\./) ? [' VALUE...'] : []),
    ...choices.map((choice) => ` ${choice}`),
  ];
  return (names?.split(', ') ?? []).flatMap((name) => forms.map((form) => `${name}${form}`));
}

/** By position, since a user never types an argument's name. */
function argumentFacts(place: string, index: number): string[] {
  const argument = `argument ${index + 1}`;
  return [
    argument,
    ...(place.startsWith('[') ? [`${argument} is optional`] : []),
    ...(place.includes('...') ? [`${argument} repeats`] : []),
  ];
}

/** Settings and their variables. `--help` has no secret ones, so they come from the page that is generated from all. */
export function settingsOf(build: Build): string[] {
  const rows = readFileSync(build.path('docs/commands.md'), 'utf8').matchAll(/^\| `(.+?)` +\| `(FLOTILLA_\w+)`/gm);
  return [...rows].flatMap(([, key, variable]) => [`${key}:`, variable]);
}
