import type { Command } from 'commander';
import { sortedEntries } from '../../crd/json.ts';
import { addStoreOptions, withBackend } from '../connect.ts';
import { addOutputOption, type DataFormat, printData } from '../output-option.ts';
import { inform, print } from '../terminal.ts';
import { type Cell, formatAge, formatPairs, formatTable } from '../views/text.ts';
import { type Issued, listIssued } from './issued.ts';

const HEADINGS = ['NAME', 'ROLE', 'EXPIRES', 'MACHINE', 'PINNED-METADATA', 'JOINED-WITH', 'AGE'];

export function defineList(command: Command): void {
  command.description('List the tokens, and the credentials of the machines that have joined.');
  addStoreOptions(addOutputOption(command)).action(({ output }: { output?: DataFormat }) =>
    withBackend(command, async ({ store }, signal) => {
      const tokens = await listIssued(store, signal);
      if (output) return printData(output, { tokens });
      if (tokens.length > 0) return print(formatTable([HEADINGS, ...tokens.map(rowOf)]));
      inform('there are no tokens; "flotilla token create" makes one');
    }),
  );
}

function rowOf({ name, role, expires, machine, metadata, joinedWith, created }: Issued): Cell[] {
  const end =
    expires === undefined ? 'never' : Date.parse(expires) <= Date.now() ? 'expired' : expires.replace(/\.\d+/, '');
  return [
    name,
    role ?? 'unreadable',
    end,
    machine,
    formatPairs(sortedEntries(metadata)),
    joinedWith,
    formatAge(created),
  ];
}
