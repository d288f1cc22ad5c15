/** A unit file as fleet's API carries it: a list of options. */
import { createHash } from 'node:crypto';
import { quote, UnitError } from '../unit/error.ts';
import { type Entry, isContinued, parseUnitFile } from '../unit/syntax.ts';

export interface UnitOption {
  readonly section: string;
  readonly name: string;
  readonly value: string;
}

/** A file that cannot be parsed has no options, so that it can still be listed, replaced and deleted. */
export function optionsOf(content: string): UnitOption[] {
  try {
    return parseUnitFile(content).map((entry) => ({
      name: entry.key,
      section: entry.section,
      value: fleetValue(entry),
    }));
  } catch (error) {
    if (error instanceof UnitError) return [];
    throw error;
  }
}

// A continuation that runs into a blank line keeps its line break, or it would swallow the next option.
function fleetValue({ written, value }: Entry): string {
  return isContinued(written) && !isContinued(value) ? `${written}\n` : written;
}

/** The unit file for these options. Refuses one that systemd would read as anything but that single setting. */
export function contentOf(options: readonly UnitOption[]): string {
  for (const [index, option] of options.entries()) {
    if (standsAlone(option)) continue;
    throw new UnitError(
      `options[${index}]`,
      `${quote(option.name)} in ${quote(option.section)} would not be one setting of the unit file: ` +
        'a line break must follow a backslash, and a value may not end in one',
    );
  }
  return serialize(options);
}

function standsAlone(option: UnitOption): boolean {
  const follower = { section: option.section, name: 'Next', value: '' };
  const [read, next, ...rest] = optionsOf(serialize([option, follower]));
  return (
    read?.section === option.section &&
    !/[[\]]/.test(option.section) &&
    read.name === option.name &&
    read.value.trim() === option.value.trim() &&
    next?.name === follower.name &&
    rest.length === 0
  );
}

/** What `fleetctl` compares to notice a changed file. */
export function fleetHash(content: string): string {
  return createHash('sha1')
    .update(serialize(optionsOf(content)))
    .digest('hex');
}

function serialize(options: readonly UnitOption[]): string {
  const sections = new Map<string, string>();
  for (const { section, name, value } of options) {
    sections.set(section, `${sections.get(section) ?? `[${section}]\n`}${name}=${value}\n`);
  }
  return [...sections.values()].join('\n');
}
