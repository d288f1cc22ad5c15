import type { Command } from 'commander';
import { defineUnitCommand, setUnitFields } from '../editing.ts';

export function define(command: Command): void {
  defineUnitCommand(command, setUnitFields('set to inactive', { desiredState: 'inactive' }));
}
