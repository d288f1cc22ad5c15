import { dirname, resolve } from 'node:path';
import { Unreadable } from '../input/problems.ts';
import type { Field, Tree } from '../input/tree.ts';
import { parseDocuments } from '../input/yaml.ts';
import { quote, suggestion } from '../unit/error.ts';
import { usageError } from './exit.ts';
import { readSettingFile } from './files.ts';
import { nameOf, SETTING_GROUPS } from './table.ts';
import type { Given, Layer, RawValue } from './values.ts';

const ALL_SETTINGS = Object.values(SETTING_GROUPS).flatMap((group) => Object.entries(group));
const BY_NAME = new Map(ALL_SETTINGS.map(([key, setting]) => [nameOf(key), setting]));

/** One file serves every command, so a key is unknown only if no command has it. */
export async function readConfigFile(path: string): Promise<Layer> {
  const text = await readSettingFile('config', path);
  const found = new Map<string, Given>();
  try {
    for (const [key, { line, value }] of [...parseDocuments(text)].flatMap(fieldsOf)) {
      const name = nameOf(key);
      const setting = BY_NAME.get(name);
      if (!setting) throw new Unreadable(`unknown setting ${quote(key)}${suggestion(name, [...BY_NAME.keys()])}`, line);
      if (found.has(name)) throw new Unreadable(`${name} is set twice`, line);
      const raw = rawValue(value);
      const isPath = ['file', 'dir'].includes(setting.argument ?? '') && typeof raw === 'string' && raw !== '';
      found.set(name, { raw: isPath ? resolve(dirname(path), raw) : raw, origin: `${path}, line ${line}: ${name}` });
    }
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    throw usageError(`${path}, line ${error.line}: ${error.message}`);
  }
  return (key) => found.get(nameOf(key));
}

function fieldsOf(tree: Tree): [string, Field][] {
  if (tree.type === 'map') return [...tree.fields];
  throw new Unreadable('expected "setting: value" lines; "flotilla convert" translates a fleet.conf', tree.line);
}

function rawValue(tree: Tree): RawValue {
  if (tree.type === 'list') return tree.items.map(textOf);
  if (tree.type === 'map') return new Map([...tree.fields].map(([key, { value }]) => [key, textOf(value)]));
  return textOf(tree);
}

/** As it was written, so that `rack: 010` and `country: no` stay text. */
function textOf(tree: Tree): string {
  if (tree.type !== 'scalar') throw new Unreadable('this value is nested too deeply', tree.line);
  return tree.style === 'null' ? '' : tree.text;
}
