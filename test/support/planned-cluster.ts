import { stamp } from '../../src/crd/conditions.ts';
import { LeaseKind, machineLeaseName } from '../../src/crd/lease.ts';
import type { AgentReport, MachineSpec } from '../../src/crd/machine.ts';
import { toAmounts } from '../../src/crd/quantity.ts';
import { type Draft, draft, type Resource } from '../../src/crd/resource.ts';
import { DryRun } from '../../src/planner/preview/dry-run.ts';
import { objectNameFor } from '../../src/unit/object-names.ts';
import { machineDraft } from './objects.ts';

const DATE = new Date('2030-01-01T00:00:00Z');
let version = 0;

export function stored(object: Draft, status?: unknown): Resource {
  const { kind, metadata } = object;
  const generation = ++version;
  const filled = {
    uid: `${kind}/${metadata.name}`,
    resourceVersion: String(generation),
    creationTimestamp: '2030-01-01T00:00:00Z',
  };
  return { ...object, metadata: { ...filled, ...metadata, generation }, status };
}

export interface MachineOptions extends MachineSpec {
  readonly memory?: string;
  readonly id?: string;
  readonly lost?: boolean;
  /** Overrides what its agent reports. */
  readonly agent?: Partial<AgentReport>;
}

/** A Machine and its Lease, as they are stored while its agent runs. */
export function machineObjects(
  name: string,
  { memory = '8Gi', id = `id-of-${name}`, lost, agent: reported, ...spec }: MachineOptions = {},
) {
  const conditions = [
    stamp({ type: 'Ready', status: 'True', reason: 'Heartbeating', message: '' }, undefined, 1, DATE),
  ];
  const agent = { id, bootID: 'boot', version: '0', format: 1, capacity: toAmounts({ cpu: 64, memory }), ...reported };
  const lease = draft(LeaseKind, { name: machineLeaseName(name) }, lost ? {} : { holderIdentity: name });
  return [stored(machineDraft(name, spec), { conditions, agent }), stored(lease)];
}

/** The pure planner with agents that never fail. Each change is planned to its end. */
export class PlannedCluster {
  readonly dryRun: DryRun;

  constructor(objects: Resource[] = []) {
    this.dryRun = new DryRun(objects, DATE);
    this.dryRun.run();
  }

  static of(machines: Record<string, MachineOptions>) {
    return new PlannedCluster(Object.entries(machines).flatMap(([name, options]) => machineObjects(name, options)));
  }

  /** Returns the actions that followed. */
  put(objects: Resource[]) {
    for (const object of objects) {
      const status = object.kind === 'Unit' ? this.dryRun.state.units.get(object.metadata.name)?.status : object.status;
      this.dryRun.put({ ...object, status });
    }
    return this.#run();
  }

  apply(...units: Draft[]) {
    return this.put(units.map((unit) => stored(unit)));
  }

  machine(name: string, options?: MachineOptions) {
    return this.put(machineObjects(name, options));
  }

  delete(object: Draft) {
    this.dryRun.delete(stored(object));
    return this.#run();
  }

  get active() {
    return [...this.dryRun.state.assignments()].filter(({ retired }) => !retired).map(({ spec }) => spec);
  }

  /** Each instance's machine; a global unit's machines are joined by spaces. */
  get where() {
    const where: Record<string, string> = {};
    for (const { unitName, machine } of this.active.sort((a, b) => a.machine.localeCompare(b.machine))) {
      where[unitName] = where[unitName] ? `${where[unitName]} ${machine}` : machine;
    }
    return where;
  }

  report(unitName: string) {
    return this.dryRun.reports.get(objectNameFor(unitName));
  }

  #run() {
    const from = this.dryRun.actions.length;
    this.dryRun.run();
    return this.dryRun.actions.slice(from);
  }
}
