/** Adds the keys of the ConfigMaps in `filesFrom` to a Unit's `files`. From there on they are files like any other. */
import type { ConfigMap } from '../crd/config-map.ts';
import { fileName } from '../crd/names.ts';
import type { UnitSpec } from '../crd/unit.ts';
import { quote, UnitError } from './error.ts';

export function configMapsOf({ filesFrom = [] }: Pick<UnitSpec, 'filesFrom'>): string[] {
  return [...new Set(filesFrom.map(({ configMap }) => configMap))];
}

/** Throws a UnitError. */
export function withFilesFrom(spec: UnitSpec, configMaps: ReadonlyMap<string, ConfigMap>): UnitSpec {
  if (configMaps.size === 0) return spec;
  const files = new Map(Object.entries(spec.files ?? {}));
  for (const [name, { data, binary = [] }] of configMaps) {
    const refuse = (key: string, problem: string): UnitError =>
      new UnitError('spec.filesFrom', `the key ${quote(key)} of the ConfigMap ${name} ${problem}`);
    if (binary[0] !== undefined) throw refuse(binary[0], 'is not UTF-8 text; deliver it as an artifact');
    for (const [key, text] of Object.entries(data)) {
      const problem = fileName.safeParse(key).error?.issues[0]?.message;
      if (problem) throw refuse(key, problem);
      if (files.has(key)) throw refuse(key, 'is also in spec.files or in another ConfigMap');
      files.set(key, text);
    }
  }
  return { ...spec, files: Object.fromEntries(files) };
}
