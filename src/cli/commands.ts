import type { Command } from 'commander';

export interface CommandModule {
  /** Adds the command's arguments, options and action. */
  define(command: Command): void;
}

export interface CommandEntry {
  readonly name: string;
  readonly summary: string;
  /** Only the command that runs is loaded, which keeps start-up short. */
  readonly load: () => Promise<CommandModule>;
}

export const COMMAND_GROUPS: Readonly<Record<string, readonly CommandEntry[]>> = {
  // One entry a file in commands/.
  'Run a cluster': [],

  // What is wanted.
  'Declare units': [
    {
      name: 'apply',
      summary: 'Create or update objects from manifests and unit files',
      load: () => import('./commands/apply.ts'),
    },
    { name: 'diff', summary: 'Show what apply would change in the objects', load: () => import('./commands/diff.ts') },
    {
      name: 'sync',
      summary: 'Apply a folder of a git repository, once or continuously',
      load: () => import('./commands/sync.ts'),
    },
    { name: 'sign', summary: 'Sign Units with an SSH key and print them', load: () => import('./commands/sign.ts') },
    {
      name: 'export',
      summary: 'Print Units and declared Machines as manifests',
      load: () => import('./commands/export.ts'),
    },
  ],

  // What is there.
  Inspect: [],

  // Changes to one Unit.
  'Operate units': [],

  // Changes to one Machine.
  'Operate machines': [],
};
