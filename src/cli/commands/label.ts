import type { Command } from 'commander';
import { usageError } from '../../config/exit.ts';
import { effectiveMetadata, MachineKind, type MachineSpec } from '../../crd/machine.ts';
import { quote } from '../../unit/error.ts';
import { addStoreOptions, withBackend } from '../connect.ts';
import { editObjects } from '../editing.ts';
import { kindNamed } from '../find.ts';
import { warn } from '../terminal.ts';

/** A key's new value, or nothing to remove it. */
type Edits = ReadonlyMap<string, string | undefined>;

const EDIT = /^([^=\s]+)(?:=([^=]*)|-)$/;

export function define(command: Command): void {
  addStoreOptions(command)
    .argument('<machine>', "a machine's name or ID")
    .argument('<edit...>', "KEY=VALUE sets a key, KEY- removes it, and KEY= hides the agent's or the node's value")
    .action((first: string, rest: string[]) => {
      // kubectl's habit is `label machine NAME ...`.
      const skipKind = kindNamed(first) === 'Machine' && rest.length > 1 && !EDIT.test(rest[0] ?? '');
      const [name = first, ...words] = skipKind ? rest : [first, ...rest];
      const edits = parseEdits(words);
      const edit = ({ spec }: { spec: MachineSpec }): { spec: MachineSpec } => ({ spec: labelled(spec, edits) });
      return withBackend(command, async ({ store }, signal) => {
        const [machine] = await editObjects(store, [name], { kind: MachineKind, done: 'labelled', edit }, signal);
        for (const [key, value] of Object.entries(machine ? effectiveMetadata(machine) : {})) {
          if (edits.has(key) && edits.get(key) === undefined) {
            warn(`the agent or the node still gives ${key}=${value}; "${key}=" hides it`);
          }
        }
      });
    });
}

function parseEdits(words: readonly string[]): Edits {
  const edits = new Map<string, string | undefined>();
  for (const word of words.flatMap((each) => each.split(','))) {
    const [, key, value] = EDIT.exec(word) ?? [];
    if (key === undefined) throw usageError(`${quote(word)} is neither KEY=VALUE nor KEY-`);
    if (edits.has(key)) throw usageError(`${quote(key)} is given twice`);
    edits.set(key, value);
  }
  return edits;
}

function labelled(spec: MachineSpec, edits: Edits): MachineSpec {
  const metadata = new Map(Object.entries(spec.metadata ?? {}));
  for (const [key, value] of edits) {
    if (value === undefined) metadata.delete(key);
    else metadata.set(key, value);
  }
  return { ...spec, metadata: metadata.size > 0 ? Object.fromEntries(metadata) : undefined };
}
