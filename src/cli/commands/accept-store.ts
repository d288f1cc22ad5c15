import type { Command } from 'commander';
import { type Hold, MachineKind } from '../../crd/machine.ts';
import { keyOf } from '../../crd/resource.ts';
import { Collection } from '../../store/collection.ts';
import { addStoreOptions, withBackend } from '../connect.ts';
import { editObjects, setMachineFields } from '../editing.ts';
import { findObjects } from '../find.ts';
import { inform, oneLine, print } from '../terminal.ts';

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
          for (const line of consequences(hold)) print(oneLine(`  ${line}`));
          // The token is that of the hold just shown, so a later and different one is not accepted unseen.
          const accept = setMachineFields('accepts the store', { acceptStore: hold.token });
          if (!dryRun) await editObjects(store, [machine.metadata.name], accept, signal);
        }
      }),
    );
}

function consequences({ stops, changes }: Hold): string[] {
  if (!stops || !changes) return ['accepting stops each unit there that this store does not assign to it'];
  const effects = Object.entries({ stops, changes }).filter(([, { count }]) => count > 0);
  if (effects.length === 0) return ['accepting stops and changes nothing'];
  return effects.map(([verb, { count, first }]) => {
    const more = count > first.length ? ` and ${count - first.length} more` : '';
    return `accepting ${verb} ${first.join(', ')}${more}`;
  });
}
