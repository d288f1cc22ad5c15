import { dirname, resolve } from 'node:path';
import { isMap, isNode, LineCounter, parseAllDocuments } from 'yaml';
import { quote, suggestion } from '../../unit/error.ts';
import { usageError } from '../exit.ts';
import { readSettingFile } from './files.ts';
import type { Given, Layer } from './resolve.ts';
import { nameOf, SETTING_GROUPS } from './table.ts';
import type { RawValue } from './values.ts';

const ALL_SETTINGS = Object.values(SETTING_GROUPS).flatMap((group) => Object.entries(group));
const BY_NAME = new Map(ALL_SETTINGS.map(([key, setting]) => [nameOf(key), setting]));

/** One file serves every command, so a key is unknown only if no command has it. */
export async function readConfigFile(path: string): Promise<Layer> {
  const found = new Map<string, Given>();
  for (const { key, value, place } of entriesOf(await readSettingFile('config', path), path)) {
    const name = nameOf(key);
    const setting = BY_NAME.get(name);
    if (!setting) throw usageError(`${place}: unknown setting ${quote(key)}${suggestion(name, [...BY_NAME.keys()])}`);
    if (found.has(name)) throw usageError(`${place}: ${name} is set twice`);
    const raw = rawValue(value);
    if (raw === undefined) throw usageError(`${place}: ${name} is nested too deeply`);
    const isPath = (setting.argument === 'file' || setting.argument === 'dir') && typeof raw === 'string' && raw !== '';
    found.set(name, { raw: isPath ? resolve(dirname(path), raw) : raw, origin: `${place}: ${name}` });
  }
  return (key) => found.get(nameOf(key));
}

function entriesOf(text: string, path: string): { key: string; value: unknown; place: string }[] {
  const lineCounter = new LineCounter();
  const at = (offset = 0): string => `${path}, line ${lineCounter.linePos(offset).line}`;
  // The failsafe schema reads every scalar as text, so `rack: 010` and `country: no` stay as written.
  // Plain errors quote no source line, which may hold a secret.
  const documents = parseAllDocuments(text, { schema: 'failsafe', lineCounter, prettyErrors: false });
  return documents.flatMap((document) => {
    const [error] = document.errors;
    if (error) throw usageError(`${at(error.pos[0])}: ${error.message}`);
    if (!document.toJS()) return [];
    if (!isMap(document.contents)) {
      throw usageError(`${path} must hold "setting: value" lines; "flotilla convert" translates a fleet.conf`);
    }
    return document.contents.items.map(({ key, value }) => ({
      key: String(key),
      value: isNode(value) ? value.toJS(document, { mapAsMap: true }) : '',
      place: at(key.range[0]),
    }));
  });
}

function rawValue(value: unknown): RawValue | undefined {
  const isText = (each: unknown): each is string => typeof each === 'string';
  if (isText(value) || (Array.isArray(value) && value.every(isText))) return value;
  return value instanceof Map && [...value].flat().every(isText) ? value : undefined;
}
