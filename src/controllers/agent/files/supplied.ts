/** Where a unit's artifacts, secrets and endpoints lie on its host. */
import { CACHE } from '../../../artifacts/artifact-cache.ts';
import { cacheName } from '../../../crd/artifact.ts';
import { listKey } from '../../../crd/endpoint.ts';
import { sortedEntries } from '../../../crd/json.ts';
import type { Values } from '../../../secrets/source.ts';
import { variableLine } from '../../../secrets/text.ts';
import type { Folders } from '../../../systemd/host.ts';
import { formatEndpoints } from '../../../unit/endpoints.ts';
import { nameOf, type UnitRecord } from '../state/records.ts';

export type SuppliedFile =
  | { readonly type: 'endpoints'; readonly path: string; readonly text: string }
  | { readonly type: 'artifact'; readonly path: string; readonly target: string }
  /** The record holds its content only sealed. */
  | { readonly type: 'secret'; readonly path: string; readonly bytes: (values: Values) => Uint8Array };

/** No secret's own name starts with a dot. */
const VARIABLES = '.env';
const NOTHING = new Uint8Array();

export function suppliedFiles(record: UnitRecord, folders: Folders): SuppliedFile[] {
  const { artifacts, endpoints, secrets } = record.revision;
  const name = nameOf(record);
  const folder = secretsFolder(record, folders);
  const variables = variablesOf(record);
  const lines = (values: Values): string[] =>
    variables.map(([secret, env]) => variableLine(env, values.get(secret) ?? NOTHING));
  return [
    ...sortedEntries(artifacts).map(
      ([file, artifact]): SuppliedFile => ({
        type: 'artifact',
        path: `${folders.artifacts}/${name}/${file}`,
        target: `../${CACHE}/${cacheName(artifact)}`,
      }),
    ),
    ...sortedEntries(endpoints).map(
      ([file, each]): SuppliedFile => ({
        type: 'endpoints',
        path: `${folders.endpoints}/${name}/${file}`,
        text: formatEndpoints(each, record.endpoints?.[listKey(each)] ?? []),
      }),
    ),
    ...sortedEntries(secrets).map(
      ([secret]): SuppliedFile => ({
        type: 'secret',
        path: `${folder}/${secret}`,
        bytes: (values) => values.get(secret) ?? NOTHING,
      }),
    ),
    ...(variables.length > 0
      ? [
          {
            type: 'secret',
            path: `${folder}/${VARIABLES}`,
            bytes: (values: Values) => Buffer.from(lines(values).join('')),
          } as const,
        ]
      : []),
  ];
}

/** For the drop-in. They name files, since any user of the host can ask systemd for a unit's settings. */
export function secretSettings(record: UnitRecord, folders: Folders): string[] {
  const folder = secretsFolder(record, folders).replaceAll('%', '%%');
  return [
    ...sortedEntries(record.revision.secrets).map(([secret]) => `LoadCredential=${secret}:${folder}/${secret}`),
    ...(variablesOf(record).length > 0 ? [`EnvironmentFile=${folder}/${VARIABLES}`] : []),
  ];
}

function variablesOf({ revision }: UnitRecord): (readonly [secret: string, variable: string])[] {
  return sortedEntries(revision.secrets).flatMap(([secret, { env }]) => (env ? [[secret, env] as const] : []));
}

/** In memory, unless the unit must start at boot. EnvironmentFile= would take a backslash for part of a glob. */
function secretsFolder(record: UnitRecord, { state, runtime }: Folders): string {
  return `${record.assignment.spec.persistent ? state : runtime}/secrets/${nameOf(record).replaceAll('\\', '+')}`;
}
