import type { Space } from '../store/backend.ts';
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

/** What is unknown, or does not apply to the Unit, is left out. */
export interface UnitFigures {
  readonly unit: string;
  readonly ready: boolean;
  readonly available?: boolean;
  readonly desired?: number;
  readonly serving?: number;
  readonly restarts?: number;
  readonly runUnderway?: boolean;
  readonly lastRunFailed?: boolean;
  /** Since the epoch. */
  readonly lastSuccessSeconds?: number;
}

export interface InstanceUsage {
  readonly unit: string;
  /** The systemd name. */
  readonly name: string;
  readonly cpuSeconds: number | undefined;
  readonly memoryBytes: number | undefined;
}

/** Users of the library implement this, so a method that is added must be optional. */
export interface Metrics {
  queueDepth(controller: string, depth: number): void;
  reconciled(controller: string, seconds: number, failed: boolean): void;
  leading(isLeader: boolean): void;
  /** The leader counts the cluster's instances, an agent its own. `count` is called only when somebody asks. */
  instances(scope: 'cluster' | 'machine', count: (() => InstanceCounts) | undefined): void;
  /** From the leader first seeing a Unit's generation to that generation being Ready. */
  becameReady(seconds: number): void;
  /** The leader's figures for each Unit. `list` is called only when somebody asks. */
  units?(list: (() => Iterable<UnitFigures>) | undefined): void;
  /** What an agent's instances use. `read` asks systemd; it ends within seconds and never rejects. */
  usage?(read: (() => Promise<readonly InstanceUsage[]>) | undefined): void;
  /** How full the store is. `read` asks it; it ends within seconds and never rejects. */
  space?(read: () => Promise<Space | undefined>): void;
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
