import { abortable } from '../abortable.ts';
import type { Space, Upkeep } from '../backend.ts';
import { checkVersion } from '../minimum-version.ts';
import { isStoreError } from '../store.ts';
import type { EtcdClient } from './client.ts';
import type { Credentials, Member } from './member.ts';
import { type MemberMetrics, readMetricsPage } from './metrics-page.ts';
import type { KnownNumbering } from './numbering.ts';

const DEFAULT_QUOTA_BYTES = 2 * 2 ** 30;
/** A member that does not say in this time is taken not to say: no caller depends on the answer. */
const PATIENCE_MS = 2000;

/**
 * Asks the member in use about itself. Each fact has two sources, because etcd 3.6 gives its status to root alone,
 * and a proxy may not pass the metrics on.
 */
export class EtcdUpkeep implements Upkeep {
  readonly #client: EtcdClient;
  readonly #description: string;
  readonly #tls: Credentials['tls'];
  readonly #numbering: KnownNumbering;

  constructor(client: EtcdClient, description: string, tls: Credentials['tls'], numbering: KnownNumbering) {
    this.#numbering = numbering;
    this.#client = client;
    this.#description = description;
    this.#tls = tls;
  }

  async checkServer(signal: AbortSignal): Promise<void> {
    const member = await abortable(this.#client.member(), signal);
    const status = await abortable(orNothing(member.status(soon())), signal);
    checkVersion(this.#description, 'etcd', status?.version ?? (await this.#metrics(member))?.version);
  }

  async space(signal: AbortSignal): Promise<Space | undefined> {
    const member = await abortable(this.#client.member(), signal);
    const [status, metrics] = await abortable(
      Promise.all([orNothing(member.status(soon())), this.#metrics(member)]),
      signal,
    );
    const usedBytes = status ? Number(status.dbSize) : metrics?.usedBytes;
    if (usedBytes === undefined) return undefined;
    // Listing the alarms is a write to etcd's log, so the status is preferred.
    const alarms = status
      ? status.errors.flatMap((error) => /\balarm:(\w+)/.exec(error)?.[1] ?? [])
      : ((await abortable(orNothing(member.alarms(soon())), signal)) ?? []);
    const quotaBytes = metrics?.quotaBytes ?? DEFAULT_QUOTA_BYTES;
    return {
      usedBytes,
      liveBytes: Number(status?.dbSizeInUse ?? metrics?.liveBytes ?? usedBytes),
      quotaBytes: quotaBytes > 0 ? quotaBytes : undefined,
      quotaAssumed: metrics?.quotaBytes === undefined,
      alarms: [...new Set(alarms)].sort(),
    };
  }

  async compact(version: string, signal: AbortSignal): Promise<void> {
    const revision = (await this.#numbering.get(signal)).revision(version);
    const request = (member: Member): Promise<void> =>
      this.#client.send(member, (deadline) => member.compact(revision, deadline));
    try {
      await this.#client.repeatable(request, signal);
    } catch (error) {
      // Somebody has compacted further, or the revision is from before a restore.
      if (!isStoreError(error, 'Expired')) throw error;
    }
  }

  #metrics({ endpoint }: Member): Promise<MemberMetrics | undefined> {
    return orNothing(readMetricsPage(endpoint, this.#tls, AbortSignal.timeout(PATIENCE_MS)));
  }
}

function soon(): number {
  return Date.now() + PATIENCE_MS;
}

function orNothing<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch(() => undefined);
}
