import { type Command, Option } from 'commander';
import { formatDocuments } from '../../apply/format.ts';
import { usageError } from '../../config/exit.ts';
import { type ConfigMap, type ConfigMapManifest, configMapOf } from '../../crd/config-map.ts';
import { keyOf } from '../../crd/resource.ts';
import type { Input, UnitInput } from '../../input/input.ts';
import { payloadOf } from '../../signing/payload.ts';
import { signPayloads } from '../../signing/sign.ts';
import { configMapsOf, withFilesFrom } from '../../unit/files-from.ts';
import { declaredNameOf } from '../../unit/object-names.ts';
import { addRecursiveOption, readFileOptions } from '../file-options.ts';

interface SignFlags {
  readonly key?: string;
  readonly payload?: boolean;
  readonly recursive?: boolean;
}

export function define(command: Command): void {
  addRecursiveOption(command)
    .argument('<file...>', 'manifests, unit files or folders; - is standard input')
    .option('--key <file>', 'a private SSH key, or the public half of one that ssh-agent holds')
    .addOption(new Option('--payload', "print the bytes that one Unit's signature covers, instead").conflicts('key'))
    .action(async (filename: string[], { key, payload, recursive }: SignFlags) => {
      if (!key && !payload) throw usageError('give the SSH key to sign with: --key FILE');
      const configMaps: ConfigMapManifest[] = [];
      const inputs = await readFileOptions({ filename, recursive }, { onConfigMap: (each) => configMaps.push(each) });
      const units = inputs.filter((input) => input.kind === 'Unit');
      if (units.length === 0) throw new Error(`found no Unit in ${filename.join(', ')}`);
      const byName = new Map(configMaps.map(configMapOf));
      const payloads = units.map((unit) => unitPayload(unit, byName));
      if (!key) return void process.stdout.write(only(payloads));
      const signatures = await signPayloads(key, payloads);
      const byInput = new Map<Input, string | undefined>(units.map((unit, index) => [unit, signatures[index]]));
      const signed = inputs.map((each) => ({
        ...each.draft,
        spec: { ...each.draft.spec, signature: byInput.get(each) },
      }));
      // Other objects are printed as they are, so that the output can stand in for the whole input.
      process.stdout.write(formatDocuments([...configMaps, ...signed]));
    });
}

function only([payload = '', ...others]: readonly string[]): string {
  if (others.length > 0) throw usageError(`--payload takes one Unit, not ${others.length + 1}`);
  return payload;
}

function unitPayload({ draft }: UnitInput, given: ReadonlyMap<string, ConfigMap>): string {
  const named = configMapsOf(draft.spec).map((name): [string, ConfigMap] => {
    const configMap = given.get(name);
    if (!configMap) throw new Error(`${keyOf(draft)}: the signature covers the ConfigMap ${name}, so pass that too`);
    return [name, configMap];
  });
  return payloadOf({ ...withFilesFrom(draft.spec, new Map(named)), unitName: declaredNameOf(draft) });
}
