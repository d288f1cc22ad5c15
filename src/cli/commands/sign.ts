import { type Command, Option } from 'commander';
import { formatDocuments } from '../../apply/format.ts';
import { usageError } from '../../config/exit.ts';
import type { Input, UnitInput } from '../../input/input.ts';
import { payloadOf } from '../../signing/payload.ts';
import { signPayloads } from '../../signing/sign.ts';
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
      const inputs = await readFileOptions({ filename, recursive });
      const units = inputs.filter((input) => input.kind === 'Unit');
      if (units.length === 0) throw new Error(`found no Unit in ${filename.join(', ')}`);
      process.stdout.write(key ? await signed(inputs, units, key) : onlyPayload(units));
    });
}

/** Other objects are printed as they are, so that the output can stand in for the whole input. */
async function signed(inputs: readonly Input[], units: readonly UnitInput[], key: string): Promise<string> {
  const signatures = await signPayloads(key, units.map(unitPayload));
  const byInput = new Map<Input, string | undefined>(units.map((unit, index) => [unit, signatures[index]]));
  return formatDocuments(
    inputs.map((input) => ({ ...input.draft, spec: { ...input.draft.spec, signature: byInput.get(input) } })),
  );
}

function onlyPayload([unit, ...others]: readonly UnitInput[]): string {
  if (!unit || others.length > 0) throw usageError(`--payload takes one Unit, not ${others.length + 1}`);
  return unitPayload(unit);
}

function unitPayload({ draft, compiled }: UnitInput): string {
  return payloadOf({ ...draft.spec, unitName: draft.spec.unitName ?? compiled.unitName });
}
