import type { Command } from 'commander';
import { defineUnitCommand, setUnitFields } from '../editing.ts';

// Unlike `stop`, it leaves alone what a trigger has started.
export function define(command: Command): void {
  defineUnitCommand(command, setUnitFields('set to loaded', { desiredState: 'loaded' }));
}
