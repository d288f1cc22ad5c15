import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { InstanceCounts, Metrics } from '../runtime/context.ts';
import { VERSION } from '../version.ts';

const SHORT_BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10];
const LONG_BUCKETS = [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];

export interface PrometheusMetrics extends Metrics {
  storeRequest(operation: string, seconds: number, failed: boolean): void;
  text(): Promise<string>;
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
    text(): Promise<string> {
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
