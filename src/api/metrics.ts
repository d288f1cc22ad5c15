import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { InstanceCounts, InstanceUsage, Metrics, UnitFigures } from '../runtime/context.ts';
import type { Space } from '../store/backend.ts';
import { VERSION } from '../version.ts';

const SHORT_BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10];
const LONG_BUCKETS = [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];

export interface PrometheusMetrics extends Required<Metrics> {
  storeRequest(operation: string, seconds: number, failed: boolean): void;
  text(): Promise<string>;
}

type Series<T> = readonly [metric: Counter | Gauge, read: (item: T) => number | boolean | undefined];

/** Replaces every sample, so that what is gone or unknown has none. */
function refill<T>(
  series: readonly Series<T>[],
  items: Iterable<T>,
  labelsOf: (item: T) => Record<string, string>,
): void {
  for (const [metric] of series) metric.reset();
  for (const item of items) {
    for (const [metric, read] of series) {
      const value = Number(read(item));
      // A counter throws on a negative number, and others than the leader can write a status.
      if (value >= 0) metric.inc(labelsOf(item), value);
    }
  }
}

/** Everything is counted when it happens or when it is scraped. prom-client's default metrics would keep a timer. */
export function prometheusMetrics(): PrometheusMetrics {
  const registry = new Registry();
  const named = (name: string, help: string, ...labelNames: string[]): ConstructorParameters<typeof Counter>[0] => ({
    name,
    help,
    labelNames,
    registers: [registry],
  });
  const gauge = (...args: Parameters<typeof named>): Gauge => new Gauge({ ...named(...args), collect: undefined });
  const counter = (...args: Parameters<typeof named>): Counter => new Counter(named(...args));
  const histogram = (buckets: number[], ...args: Parameters<typeof named>): Histogram =>
    new Histogram({ ...named(...args), collect: undefined, buckets });

  const depth = gauge('flotilla_queue_depth', 'Keys that wait to be reconciled.', 'controller');
  const reconciles = histogram(SHORT_BUCKETS, 'flotilla_reconcile_seconds', 'Time of one reconcile.', 'controller');
  const reconcileErrors = counter('flotilla_reconcile_errors_total', 'Reconciles that failed.', 'controller');
  const requests = histogram(SHORT_BUCKETS, 'flotilla_store_request_seconds', 'Time of a store request.', 'operation');
  const storeErrors = counter('flotilla_store_errors_total', 'Store requests that failed.', 'operation');
  const leader = gauge('flotilla_leader', '1 while this process leads the controllers.');
  const instances = gauge('flotilla_instances', 'Instances of the cluster or of this machine.', 'scope', 'state');
  const ready = histogram(LONG_BUCKETS, 'flotilla_apply_to_ready_seconds', "From a Unit's change until it is Ready.");
  const memory = gauge('process_resident_memory_bytes', 'Resident memory.');
  const cpu = counter('process_cpu_seconds_total', 'User and system CPU time.');
  gauge('flotilla_build_info', 'Always 1.', 'version').set({ version: VERSION }, 1);
  const counters = new Map<string, (() => InstanceCounts) | undefined>();

  const unitGauge = (name: string, help: string): Gauge => gauge(`flotilla_unit_${name}`, help, 'unit');
  const unitSeries: Series<UnitFigures>[] = [
    [unitGauge('ready', '1 while the Unit is Ready.'), (unit) => unit.ready],
    [unitGauge('available', '1 while enough of its instances serve.'), (unit) => unit.available],
    [unitGauge('desired', 'Instances that should exist.'), (unit) => unit.desired],
    [unitGauge('serving', 'Instances that do their job now.'), (unit) => unit.serving],
    [counter('flotilla_unit_restarts_total', 'Restarts that no user asked for.', 'unit'), (unit) => unit.restarts],
    [unitGauge('run_underway', '1 while a run of the job is under way.'), (unit) => unit.runUnderway],
    [unitGauge('last_run_failed', "1 while an instance's last run is a failure."), (unit) => unit.lastRunFailed],
    [unitGauge('last_success_timestamp_seconds', 'When a run last ended well.'), (unit) => unit.lastSuccessSeconds],
  ];
  // Not `instance`: Prometheus gives that label to the target.
  const usageSeries: Series<InstanceUsage>[] = [
    [counter('flotilla_instance_cpu_seconds_total', 'CPU time used.', 'unit', 'name'), (each) => each.cpuSeconds],
    [gauge('flotilla_instance_memory_bytes', 'Memory in use.', 'unit', 'name'), (each) => each.memoryBytes],
  ];
  // The label keeps a series away until it has a value: one without labels would read 0.
  const spaceSeries: Series<Space>[] = [
    [gauge('flotilla_store_size_bytes', 'What counts against the quota.', 'store'), (space) => space.usedBytes],
    [gauge('flotilla_store_live_bytes', 'What defragmenting would leave.', 'store'), (space) => space.liveBytes],
    [gauge('flotilla_store_quota_bytes', 'The size at which writes stop.', 'store'), (space) => space.quotaBytes],
  ];
  const alarm = gauge('flotilla_store_alarm', '1 while the store has raised this alarm.', 'alarm');
  let readSpace: (() => Promise<Space | undefined>) | undefined;
  let listUnits: (() => Iterable<UnitFigures>) | undefined;
  let readUsage: (() => Promise<readonly InstanceUsage[]>) | undefined;

  return {
    queueDepth: (controller, keys) => depth.set({ controller }, keys),
    reconciled(controller, seconds, failed): void {
      reconciles.observe({ controller }, seconds);
      reconcileErrors.inc({ controller }, Number(failed));
    },
    storeRequest(operation, seconds, failed): void {
      requests.observe({ operation }, seconds);
      storeErrors.inc({ operation }, Number(failed));
    },
    leading: (isLeader) => leader.set(Number(isLeader)),
    instances: (scope, count) => void counters.set(scope, count),
    becameReady: (seconds) => ready.observe(seconds),
    units(list): void {
      listUnits = list;
    },
    usage(read): void {
      readUsage = read;
    },
    space(read): void {
      readSpace = read;
    },
    async text(): Promise<string> {
      // The only wait comes first, so that no other scrape runs between a reset and its refill.
      const [usage = [], space] = await Promise.all([readUsage?.(), readSpace?.()]);
      refill(spaceSeries, space ? [space] : [], () => ({ store: 'etcd' }));
      alarm.reset();
      for (const name of space ? ['NOSPACE', ...space.alarms] : []) {
        alarm.set({ alarm: name }, Number(space?.alarms.includes(name)));
      }
      refill(usageSeries, usage, ({ unit, name }) => ({ unit, name }));
      refill(unitSeries, listUnits?.() ?? [], ({ unit }) => ({ unit }));
      instances.reset();
      for (const [scope, count] of counters) {
        for (const [state, number] of Object.entries(count?.() ?? {})) instances.set({ scope, state }, number);
      }
      const { user, system } = process.cpuUsage();
      cpu.reset();
      cpu.inc((user + system) / 1e6);
      memory.set(process.memoryUsage.rss());
      return registry.metrics();
    },
  };
}
