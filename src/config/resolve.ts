import { existsSync } from 'node:fs';
import { messageOf } from '../crd/errors.ts';
import { usageError } from './exit.ts';
import { DEFAULT_CONFIG_FILE, nameOf, type SettingGroup, type Settings, variableOf } from './table.ts';
import type { Layer } from './values.ts';

/** Hears of a value that lost to a different one. Both are named by where they were given, since they may be secret. */
export type OnOverride = (override: { readonly ignored: string; readonly by: string }) => void;

/** Flags beat the environment, which beats the file. Reads the file afresh on each call. */
export async function loadSettings<Group extends SettingGroup>(
  group: Group,
  flags: Readonly<Record<string, unknown>>,
  environment: NodeJS.ProcessEnv = process.env,
  onOverride?: OnOverride,
): Promise<Settings<Group>> {
  const fromFlags: Layer = (key) =>
    flags[key] === undefined ? undefined : { raw: String(flags[key]), origin: `--${nameOf(key)}` };
  const fromEnvironment: Layer = (key) => {
    const raw = environment[variableOf(key)];
    return raw ? { raw, origin: variableOf(key) } : undefined;
  };
  const named = fromFlags('config') ?? fromEnvironment('config');
  const path = named ? String(named.raw) : [DEFAULT_CONFIG_FILE].find(existsSync);
  const fromFile = path === undefined ? [] : [await (await import('./config-file.ts')).readConfigFile(path)];
  return resolveSettings(group, [fromFlags, fromEnvironment, ...fromFile], onOverride);
}

/** The first layer that has a setting decides it. */
export function resolveSettings<Group extends SettingGroup>(
  group: Group,
  layers: readonly Layer[],
  onOverride?: OnOverride,
): Settings<Group> {
  const entries = Object.entries(group).map(([key, setting]) => {
    // A secret and the file that holds it are one setting: the higher layer overrides both.
    const twin = setting.secret ? `${key}File` : key.replace(/File$/, '');
    const rivals = setting.secret || group[twin]?.secret ? [key, twin] : [key];
    const [winner, ...losers] = layers.filter((layer) => rivals.some((each) => layer(each)));
    const given = winner?.(key);
    const by = rivals.map((each) => winner?.(each)?.origin).find(Boolean);
    for (const lost of losers.flatMap((layer) => layer(key) ?? [])) {
      if (by && String(lost.raw) !== given?.raw) onOverride?.({ ignored: lost.origin, by });
    }
    const raw = given?.raw ?? setting.default;
    try {
      // An unset shell variable must not turn `--store "$URL"` or `--allowed-signers "$FILE"` into the default.
      if (raw === '' && !setting.repeats) throw new Error('is empty');
      return [key, raw === undefined ? undefined : setting.read(raw)];
    } catch (error) {
      throw usageError(`${given?.origin}: ${messageOf(error)}`);
    }
  });
  return Object.fromEntries(entries);
}
