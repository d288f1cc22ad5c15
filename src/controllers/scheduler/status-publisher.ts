import { sameJson } from '../../crd/json.ts';
import { MachineKind } from '../../crd/machine.ts';
import { readStatus } from '../../crd/resource.ts';
import { UnitKind } from '../../crd/unit.ts';
import type { Plan } from '../../planner/plan.ts';
import type { MachineReport } from '../../planner/status/machine.ts';
import { nextMachineStatus, nextUnitStatus } from '../../planner/status/merge.ts';
import type { UnitReport } from '../../planner/status/unit.ts';
import type { Caches } from '../../runtime/caches.ts';
import type { Context, InstanceCounts } from '../../runtime/context.ts';
import type { Term } from '../../runtime/leader-election.ts';
import { runTogether } from '../../runtime/wait.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import { unitFigures } from './unit-figures.ts';

/** The least time between two writes of one Unit's status, however many of its instances report. */
const MIN_INTERVAL_MS = 300;

/** Most units are running within this time, and then their "Starting" need not be written at all. */
const STARTING_DELAY_MS = 250;
/** A new Unit has no earlier status that could mislead meanwhile. */
const FIRST_STARTING_DELAY_MS = 2000;

const CONCURRENT_WRITES = 32;

/** Writes the newest report on each Unit and Machine, apart from the planning so that neither holds up the other. */
export class StatusPublisher {
  readonly #caches: Caches;
  readonly #context: Context;
  readonly #term: Term;
  readonly #units = new Map<string, UnitReport>();
  readonly #machines = new Map<string, MachineReport>();
  readonly #writtenAt = new Map<string, number>();
  /** When each Unit's present generation was first seen, until it is Ready. */
  readonly #startedAt = new Map<string, { readonly generation: number | undefined; readonly at: number }>();
  readonly #unitQueue: WorkQueue;
  readonly #machineQueue: WorkQueue;

  constructor(caches: Caches, context: Context, term: Term) {
    this.#caches = caches;
    this.#context = context;
    this.#term = term;
    this.#unitQueue = new WorkQueue('unit-status', context, CONCURRENT_WRITES, (name, signal) =>
      this.#writeUnit(name, signal),
    );
    this.#machineQueue = new WorkQueue('drain-status', context, CONCURRENT_WRITES, (name, signal) =>
      this.#writeMachine(name, signal),
    );
    caches.units.onChange((name) => {
      // A deposed leader's last write may have replaced the status.
      if (caches.units.entry(name)?.object.status !== undefined) this.#unitQueue.add(name);
      if (!caches.units.entry(name))
        for (const known of [this.#units, this.#writtenAt, this.#startedAt]) known.delete(name);
    });
  }

  publish({ units, machines }: Plan): void {
    for (const report of units) {
      this.#time(report);
      this.#units.set(report.name, report);
      const isNew = this.#caches.units.get(report.name)?.status?.conditions === undefined;
      if (report.health.reason !== 'Starting') this.#unitQueue.add(report.name);
      else this.#unitQueue.addAfter(report.name, isNew ? FIRST_STARTING_DELAY_MS : STARTING_DELAY_MS);
    }
    for (const report of machines) {
      const rebalanced = report.rebalanced ?? this.#machines.get(report.name)?.rebalanced;
      this.#machines.set(report.name, { ...report, rebalanced });
      this.#machineQueue.add(report.name);
    }
  }

  async run(signal: AbortSignal): Promise<void> {
    const { metrics } = this.#context;
    metrics.instances('cluster', () => this.#count());
    metrics.units?.(() => unitFigures(this.#caches.units));
    try {
      await runTogether(signal, [
        (running) => this.#unitQueue.run(running),
        (running) => this.#machineQueue.run(running),
      ]);
    } finally {
      metrics.instances('cluster', undefined);
      metrics.units?.(undefined);
    }
  }

  async #writeUnit(name: string, signal: AbortSignal): Promise<number | undefined> {
    const { store, units } = this.#caches;
    const { clock } = this.#context;
    const report = this.#units.get(name);
    const unit = units.entry(name)?.object;
    if (!report || unit?.metadata.uid !== report.uid) return undefined;
    const stored = readStatus(UnitKind, unit);
    const status = nextUnitStatus(stored, report, clock.date());
    if (!sameJson(status, stored)) {
      const wait = (this.#writtenAt.get(name) ?? -Infinity) + MIN_INTERVAL_MS - clock.now();
      if (wait > 0) return wait;
      this.#term.assertHeld();
      units.observe(await store.updateStatus(unit, status, signal));
      this.#writtenAt.set(name, clock.now());
    }
    return undefined;
  }

  async #writeMachine(name: string, signal: AbortSignal): Promise<undefined> {
    const { store, machines } = this.#caches;
    const report = this.#machines.get(name);
    const machine = machines.entry(name)?.object;
    if (machine && machine.metadata.uid === report?.uid) {
      const stored = readStatus(MachineKind, machine);
      const status = nextMachineStatus(stored, report, this.#context.clock.date());
      if (!sameJson(status, stored ?? {})) {
        this.#term.assertHeld();
        machines.observe(await store.updateStatus(machine, status, signal));
      }
    }
    if (this.#machines.get(name) === report) this.#machines.delete(name);
  }

  #time({ name, health, status: { observedGeneration: generation } }: UnitReport): void {
    const { clock, metrics } = this.#context;
    const started = this.#startedAt.get(name);
    if (health.state === 'ready') {
      if (started) metrics.becameReady((clock.now() - started.at) / 1000);
      this.#startedAt.delete(name);
    } else if (
      started?.generation !== generation &&
      this.#caches.units.get(name)?.status?.observedGeneration !== generation
    ) {
      this.#startedAt.set(name, { generation, at: clock.now() });
    }
  }

  #count(): InstanceCounts {
    const counts = { ready: 0, starting: 0, failed: 0, pending: 0, lost: 0 };
    for (const { status } of this.#caches.units.values()) {
      const { desired = 0, replicas = 0, ready = 0, failed = 0, lost = 0 } = status ?? {};
      counts.ready += ready;
      counts.failed += failed;
      counts.lost += lost;
      counts.pending += desired - replicas;
      counts.starting += Math.max(0, replicas - ready - failed - lost);
    }
    return counts;
  }
}
