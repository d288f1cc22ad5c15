import type { ConfigMap } from '../../crd/config-map.ts';
import { sameJson } from '../../crd/json.ts';
import type { UnitSpec, UnitStatus } from '../../crd/unit.ts';
import { checkSize } from '../../unit/compile.ts';
import { UnitError } from '../../unit/error.ts';
import { configMapsOf, withFilesFrom } from '../../unit/files-from.ts';
import type { RevisionView } from './revision-view.ts';

/** What a Unit's `filesFrom` comes to. */
export interface Borrowed {
  readonly configMaps: ReadonlyMap<string, ConfigMap>;
  /** Why one of them is not among those, or is only as it last was. */
  readonly trouble: string | undefined;
  readonly complete: boolean;
}

/** All of them, or why they cannot be read. Without a problem, they are still being read. */
export type KnownConfigMaps = ReadonlyMap<string, ConfigMap> | { readonly problem: string | undefined };

/** The ConfigMaps of Flotilla's namespace, as far as they are known. */
export class ConfigMapIndex {
  /** Whether any Unit has asked for one. */
  wanted = false;
  /** For a preview: one that is not known is taken to be empty. */
  assumed = false;
  known: KnownConfigMaps = { problem: undefined };

  /** One that is away or unusable is as the Unit's last revision has it, so that it stops nothing and holds up no failover. */
  borrow(
    spec: UnitSpec,
    status: UnitStatus | undefined,
    revisions: ReadonlyMap<string, RevisionView>,
  ): Borrowed | undefined {
    if (!spec.filesFrom?.length) return undefined;
    this.wanted = true;
    const { known } = this;
    const { revision = '', borrowed = {} } = status?.scheduling ?? {};
    const stored = revisions.get(revision)?.spec;
    const configMaps = new Map<string, ConfigMap>();
    const former = new Map<string, ConfigMap>();
    let trouble: string | undefined;
    let lacking: string | undefined;
    for (const name of configMapsOf(spec)) {
      const present = 'problem' in known ? undefined : known.get(name);
      const keys = stored && Object.hasOwn(borrowed, name) ? borrowed[name] : undefined;
      const last = keys && { data: Object.fromEntries(keys.map((key) => [key, stored?.files?.[key] ?? ''])) };
      const found = present ?? last ?? (this.assumed ? { data: {} } : undefined);
      const cause = 'problem' in known ? known.problem : "it is not in Flotilla's namespace";
      if (last) former.set(name, last);
      if (found) configMaps.set(name, found);
      else lacking ??= `waits for the ConfigMap ${name}${cause ? `: ${cause}` : ''}`;
      if (!present && cause) trouble ??= `the files from the ConfigMap ${name} stay as they were: ${cause}`;
    }
    const unusable = !lacking && former.size === configMaps.size && problemOf(spec, configMaps);
    if (unusable && !problemOf(spec, former))
      return {
        configMaps: former,
        trouble: `the files from its ConfigMaps stay as they were: ${unusable}`,
        complete: true,
      };
    return { configMaps, trouble: lacking ?? trouble, complete: lacking === undefined };
  }
}

function problemOf(spec: UnitSpec, configMaps: ReadonlyMap<string, ConfigMap>): string | undefined {
  try {
    checkSize(withFilesFrom(spec, configMaps));
    return undefined;
  } catch (error) {
    if (error instanceof UnitError) return error.message;
    throw error;
  }
}

export function sameBorrowed(a: Borrowed | undefined, b: Borrowed | undefined): boolean {
  return a && b ? a.trouble === b.trouble && sameJson([...a.configMaps], [...b.configMaps]) : a === b;
}

/** As `status.scheduling.borrowed` has it. */
export function keysOf({ configMaps }: Borrowed): Record<string, string[]> {
  return Object.fromEntries([...configMaps].map(([name, { data }]) => [name, Object.keys(data).sort()]));
}
