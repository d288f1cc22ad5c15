import type { Command } from 'commander';
import { RESTART } from '../../crd/annotations.ts';
import { UnitKind } from '../../crd/unit.ts';
import { defineUnitCommand, requestToken } from '../editing.ts';

export function define(command: Command): void {
  const token = requestToken();
  defineUnitCommand(command, {
    kind: UnitKind,
    done: 'restart requested',
    edit: ({ metadata }) => ({ annotations: { ...metadata.annotations, [RESTART]: token } }),
  });
}
