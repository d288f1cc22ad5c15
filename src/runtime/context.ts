import type { Clock } from './clock.ts';

type LogMethod = (fields: object, message: string) => void;

/** The part of pino that the controllers use. Users' text belongs in the fields, never in the message. */
export interface Logger {
  readonly debug: LogMethod;
  readonly info: LogMethod;
  readonly warn: LogMethod;
  readonly error: LogMethod;
}

export type InstanceCounts = Readonly<Record<'ready' | 'starting' | 'failed' | 'pending' | 'lost', number>>;

export interface Metrics {
  queueDepth(controller: string, depth: number): void;
  reconciled(controller: string, seconds: number, failed: boolean): void;
  leading(isLeader: boolean): void;
  /** The leader counts the cluster's instances, an agent its own. `count` is called only when somebody asks. */
  instances(scope: 'cluster' | 'machine', count: (() => InstanceCounts) | undefined): void;
  /** From the leader first seeing a Unit's generation to that generation being Ready. */
  becameReady(seconds: number): void;
}

/** What every long-running part is given, so that the simulation can replace all of it. */
export interface Context {
  readonly clock: Clock;
  readonly log: Logger;
  readonly metrics: Metrics;
  /** Uniform in [0, 1), for jitter and tokens. Not for secrets. */
  readonly random: () => number;
}

const ignore = (): void => {};

export const noMetrics: Metrics = {
  queueDepth: ignore,
  reconciled: ignore,
  leading: ignore,
  instances: ignore,
  becameReady: ignore,
};

export const noLog: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };
