import { AssignmentKind } from './assignment.ts';
import { LeaseKind } from './lease.ts';
import { MachineKind } from './machine.ts';
import type { Kind, KindName } from './resource.ts';
import { RevisionKind } from './revision.ts';
import { SourceKind } from './source.ts';
import { UnitKind } from './unit.ts';

export const KINDS: Readonly<Record<KindName, Kind>> = {
  Unit: UnitKind,
  Revision: RevisionKind,
  Machine: MachineKind,
  Assignment: AssignmentKind,
  Lease: LeaseKind,
  Source: SourceKind,
};

export function pluralOf(kind: KindName): string {
  return `${kind.toLowerCase()}s`;
}
