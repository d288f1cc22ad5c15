/** Flotilla as a library, for a store or a controller of your own. docs/library.md has examples. */

// Stores.
export { openBackend } from './config/open-backend.ts';
export type { StoreSettings } from './config/store-settings.ts';
// Controllers.
export { runControlPlane } from './controllers/control-plane.ts';
// Objects.
export { type Assignment, AssignmentKind, type AssignmentSpec, type AssignmentStatus } from './crd/assignment.ts';
export { type Condition, findCondition } from './crd/conditions.ts';
export { type Lease, LeaseKind, type LeaseSpec } from './crd/lease.ts';
export { effectiveMetadata, type Machine, MachineKind, type MachineSpec, type MachineStatus } from './crd/machine.ts';
export { API_VERSION, type Draft, decode, draft, type Kind, type KindName, type Resource } from './crd/resource.ts';
export { type Revision, RevisionKind, type RevisionSpec } from './crd/revision.ts';
export { type Source, SourceKind, type SourceSpec, type SourceStatus } from './crd/source.ts';
export { type Unit, UnitKind, type UnitSpec, type UnitStatus } from './crd/unit.ts';
export type { Input } from './input/input.ts';
export { InputError } from './input/problems.ts';
export { readInputs } from './input/read.ts';
// Planning.
export { type Prediction, plan } from './planner/preview/library.ts';
export { offlineCluster, type Proposal } from './planner/preview/preview.ts';
export { systemClock } from './runtime/clock.ts';
export { type Context, noLog, noMetrics } from './runtime/context.ts';
export { Informer } from './runtime/informer.ts';
export { WorkQueue } from './runtime/work-queue.ts';
export type { Backend } from './store/backend.ts';
export { Collection } from './store/collection.ts';
export {
  type Change,
  type Edit,
  isStoreError,
  type Listing,
  type Selector,
  STORE_FORMAT,
  type Store,
  StoreError,
  type StoreIdentity,
} from './store/store.ts';
export { atVersion, created, edited, partitionOf, raceError } from './store/writes.ts';
