import { sortedEntries } from '../crd/json.ts';
import type { RevisionSpec } from '../crd/revision.ts';
import type { UnitSpec } from '../crd/unit.ts';

/** Keeps a signature made for another purpose, such as a git commit, from passing as a Unit's. */
export const NAMESPACE = 'unit@flotilla.dev';

export type SignedFields = Pick<UnitSpec, 'content' | 'files' | 'instances' | 'persistent' | 'onMachineLoss'> & {
  readonly unitName: string;
};

/**
 * What a signature is made over: canonical JSON (RFC 8785) with the defaults written out. Frozen, defaults included:
 * any change would void every signature that users hold.
 */
export function payloadOf(fields: SignedFields): string {
  const { unitName, content, files, instances = [], persistent = false, onMachineLoss = 'move' } = fields;
  const json = JSON.stringify;
  // JSON.stringify would put a file named "10" after one named "9".
  const members = (map: Readonly<Record<string, string>>): string =>
    `{${sortedEntries(map).map(([key, value]) => `${json(key)}:${value}`)}}`;
  return members({
    content: json(content),
    files: members(Object.fromEntries(sortedEntries(files).map(([name, text]) => [name, json(text)]))),
    instances: json(instances),
    onMachineLoss: json(onMachineLoss),
    persistent: json(persistent),
    unitName: json(unitName),
  });
}

export function revisionPayload({ unitName, content, files, signed }: RevisionSpec): string {
  return payloadOf({ ...signed, unitName, content, files });
}
