import type { Command } from 'commander';
import { defineCreate } from '../token/create.ts';
import { defineList } from '../token/list.ts';
import { defineRevoke } from '../token/revoke.ts';

export function define(command: Command): void {
  defineCreate(command.command('create'));
  defineList(command.command('list'));
  defineRevoke(command.command('revoke'));
}
