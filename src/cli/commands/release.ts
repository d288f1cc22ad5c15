import type { Command } from 'commander';
import { RELEASE } from '../../crd/annotations.ts';
import { type Assignment, AssignmentKind } from '../../crd/assignment.ts';
import { Collection } from '../../store/collection.ts';
import { quote } from '../../unit/error.ts';
import { withUnitSuffix } from '../../unit/name.ts';
import { addStoreOptions, withBackend } from '../connect.ts';
import { requestToken } from '../editing.ts';
import { select } from '../find.ts';
import { print } from '../terminal.ts';
import { firstOf } from '../views/text.ts';

export function define(command: Command): void {
  addStoreOptions(command)
    .description('Move an instance with onMachineLoss: wait off its machine, live or lost. Its data stays behind.')
    .argument('<instance>', "an instance's systemd name; its Unit may be deleted already")
    .option('--machine <name>', 'which copy of a global unit')
    .action((name: string, selector: { machine?: string }) =>
      withBackend(command, async ({ store }, signal) => {
        const assignments = new Collection(store, AssignmentKind);
        const all = await assignments.list(selector.machine ? { machine: selector.machine } : {}, signal);
        const { metadata, spec } = choose(name, all);
        await assignments.modify(
          metadata.name,
          ({ metadata: now }) => {
            if (now.uid !== metadata.uid) throw new Error(`${spec.unitName} was placed anew meanwhile; look again`);
            return { annotations: { ...now.annotations, [RELEASE]: requestToken() } };
          },
          signal,
        );
        print(`${spec.unitName} released from ${spec.machine}`);
      }),
    );
}

/** Exactly one: a release can cost data, so a name that fits several instances is refused. */
function choose(name: string, all: readonly Assignment[]): Assignment {
  const exact = all.filter(({ metadata, spec }) => spec.unitName === withUnitSuffix(name) || metadata.name === name);
  const selected = new Set(exact.length > 0 ? exact : select('Assignment', name, all));
  const waiting = all.filter((each) => selected.has(each) && each.spec.onMachineLoss === 'wait');
  const [only, ...others] = waiting;
  if (only && others.length === 0) return only;
  if (selected.size === 0) throw new Error(`no instance ${quote(name)} has a machine`);
  if (!only) throw new Error(`${quote(name)} does not have onMachineLoss: wait, so it needs no release`);
  const choices = waiting.map(({ spec }) => `${spec.unitName} --machine ${spec.machine}`);
  throw new Error([`${quote(name)} has several instances; name one:`, ...firstOf(choices, 10)].join('\n  '));
}
