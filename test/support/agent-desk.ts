import { Agent } from '../../src/controllers/agent/agent.ts';
import type { AgentSettings } from '../../src/controllers/agent/state/settings.ts';
import { type Assignment, AssignmentKind, type AssignmentSpec, currentStatus } from '../../src/crd/assignment.ts';
import { type Lease, machineLeaseName, revoked } from '../../src/crd/lease.ts';
import type { Machine, MachineSpec } from '../../src/crd/machine.ts';
import { draft } from '../../src/crd/resource.ts';
import { RevisionKind, type RevisionSpec, revisionName } from '../../src/crd/revision.ts';
import type { Context } from '../../src/runtime/context.ts';
import { type Store, StoreError } from '../../src/store/store.ts';
import type { Host } from '../../src/systemd/host.ts';
import { templateOf } from '../../src/unit/name.ts';
import { type Slot, slotAssignmentName } from '../../src/unit/object-names.ts';
import type { MemoryStore } from './memory-store.ts';

const forever = new AbortController().signal;

export type Order = Partial<AssignmentSpec> &
  Partial<Pick<RevisionSpec, 'content' | 'files' | 'signed'>> & { slot?: Slot };

export const SERVICE = '[Service]\nExecStart=/bin/sleep infinity\n';
export const FENCED = { onMachineLoss: 'fence', fenceGraceSeconds: 5 } as const;

/** A service that differs from those of other versions in what it runs. */
export const version = (n: number) => `${SERVICE}Environment=VERSION=${n}\n`;

/** Plays the scheduler and the operator for the agent of the machine "a". */
export class Desk {
  readonly store: MemoryStore;

  constructor(store: MemoryStore) {
    this.store = store;
  }

  /** Creates the unit's Assignment, or changes it. */
  async assign(unitName: string, { content, files, signed, slot = 0, ...fields }: Order = {}) {
    const existing = this.assignment(unitName, slot);
    const spec = { unitName: templateOf(unitName) ?? unitName, content: content ?? SERVICE, files, signed };
    const revision = existing && !content ? existing.spec.revision : await this.publish(spec);
    const current = this.assignment(unitName, slot);
    if (current) return this.store.update(current, { spec: { ...current.spec, revision, ...fields } }, forever);
    const defaults = { machine: 'a', unit: spec.unitName, desiredState: 'launched', onMachineLoss: 'move' } as const;
    const name = slotAssignmentName(unitName, slot);
    return this.store.create(draft(AssignmentKind, { name }, { ...defaults, unitName, revision, ...fields }), forever);
  }

  async publish(spec: RevisionSpec, name = revisionName(spec)) {
    if (!this.store.peek('Revision', name)) await this.store.create(draft(RevisionKind, { name }, spec), forever);
    return name;
  }

  retire(unitName: string, slot: Slot = 0) {
    return this.assign(unitName, { desiredState: 'inactive', slot });
  }

  delete(unitName: string, slot: Slot = 0) {
    return this.store.delete(this.assignment(unitName, slot), forever);
  }

  assignment(unitName: string, slot: Slot = 0) {
    return this.store.peek('Assignment', slotAssignmentName(unitName, slot)) as Assignment;
  }

  assignments() {
    return this.store.all('Assignment') as Assignment[];
  }

  /** The status of the present generation. */
  status(unitName: string, slot: Slot = 0) {
    return currentStatus(this.assignment(unitName, slot));
  }

  get lease() {
    return this.store.peek('Lease', machineLeaseName('a')) as Lease;
  }

  get machine() {
    return this.store.peek('Machine', 'a') as Machine;
  }

  get hold() {
    return this.machine?.status?.agent?.hold;
  }

  revoke() {
    return this.store.update(this.lease, { spec: revoked(this.lease.spec) }, forever);
  }

  setMachine(spec: MachineSpec) {
    return this.store.update(this.machine, { spec }, forever);
  }

  /** As the operator does, and a scheduler that finds nothing to adopt. */
  async acceptStore() {
    const token = this.hold?.token;
    const machine = await this.setMachine({ acceptStore: token });
    await this.store.updateStatus(machine, { ...machine.status, adopted: token }, forever);
  }
}

/** One run of an agent, with a line to the store that can be cut. */
export class AgentProcess {
  readonly agent: Agent;
  readonly done: Promise<void>;
  /** The store's methods that fail; `all` for a partition. */
  readonly broken = new Set<keyof Store | 'all'>();
  /** Each write that reached the store, as "method Kind". */
  readonly writes: string[] = [];
  readonly #abort = new AbortController();
  readonly #host: Host;

  constructor(store: Store, context: Context, host: Host, settings: Partial<AgentSettings> = {}) {
    this.#host = host;
    const defaults = { name: 'a', ttlSeconds: 15, address: undefined, metadata: {}, verify: undefined };
    this.agent = new Agent({ store: this.#line(store), context, host, settings: { ...defaults, ...settings } });
    this.done = this.agent.run(this.#abort.signal).finally(() => host.close());
  }

  /** SIGTERM. */
  stop() {
    this.#abort.abort();
    return this.done;
  }

  /** SIGKILL. */
  kill() {
    this.broken.add('all');
    this.#host.close();
    return this.stop();
  }

  #line(store: Store): Store {
    const check = (method: keyof Store) => {
      if (this.broken.has('all') || this.broken.has(method)) throw new StoreError('Unavailable', 'the store is away');
    };
    const through =
      (method: 'identity' | 'get' | 'list' | 'create' | 'update' | 'updateStatus' | 'delete') =>
      async (...args: never[]) => {
        check(method);
        const { kind } = args[0] as { kind?: string };
        if (kind) this.writes.push(`${method} ${kind}`);
        return Reflect.apply(store[method], store, args);
      };
    const methods = ['identity', 'get', 'list', 'create', 'update', 'updateStatus', 'delete'] as const;
    return {
      ...Object.fromEntries(methods.map((method) => [method, through(method)])),
      description: store.description,
      async *watch(...args: Parameters<Store['watch']>) {
        for await (const changes of store.watch(...args)) {
          check('watch');
          yield changes;
        }
      },
    } as Store;
  }
}
