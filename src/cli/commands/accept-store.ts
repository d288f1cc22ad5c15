import type { Command } from 'commander';
import { AssignmentKind, isRetired } from '../../crd/assignment.ts';
import { type Machine, MachineKind } from '../../crd/machine.ts';
import { keyOf } from '../../crd/resource.ts';
import { Collection } from '../../store/collection.ts';
import type { Store } from '../../store/store.ts';
import { addStoreOptions, withBackend } from '../connect.ts';
import { editObjects, setMachineFields } from '../editing.ts';
import { findObjects } from '../find.ts';
import { inform, oneLine, print } from '../terminal.ts';
import { firstOf } from '../views/text.ts';

export function define(command: Command): void {
  addStoreOptions(command)
    .description('Let agents obey a new or restored store. They then stop each unit that it does not assign to them.')
    .argument('[machine...]', "a machine's name or ID (default: every machine that waits for this)")
    .option('--dry-run', 'only say what would be stopped')
    .action((names: string[], { dryRun }: { dryRun?: true }) =>
      withBackend(command, async ({ store }, signal) => {
        const named = (await findObjects(store, { kind: 'Machine', names }, signal)).map(keyOf);
        const machines = await new Collection(store, MachineKind).list({}, signal);
        const chosen = machines.filter((each) => names.length === 0 || named.includes(keyOf(each)));
        if (!chosen.some(({ status }) => status?.agent?.hold)) inform('no agent waits for this store to be accepted');
        for (const machine of chosen) {
          const hold = machine.status?.agent?.hold;
          if (!hold) continue;
          print(oneLine(`${keyOf(machine)}: ${hold.message}`));
          print(await consequence(store, machine, signal));
          // The token is that of the hold just shown, so a later and different one is not accepted unseen.
          const accept = setMachineFields('accepts the store', { acceptStore: hold.token });
          if (!dryRun) await editObjects(store, [machine.metadata.name], accept, signal);
        }
      }),
    );
}

async function consequence(store: Store, { metadata }: Machine, signal: AbortSignal): Promise<string> {
  const assignments = await new Collection(store, AssignmentKind).list({ machine: metadata.name }, signal);
  const kept = assignments.filter((each) => !isRetired(each)).map(({ spec }) => spec.unitName);
  const but = kept.length > 0 ? `, except ${firstOf(kept.sort(), 20).join(', ')}` : ': this store assigns it none';
  return oneLine(`  accepting stops every unit that Flotilla runs there${but}`);
}
