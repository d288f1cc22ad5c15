import { once } from 'node:events';
import { get as httpGet, type IncomingMessage } from 'node:http';
import { get as httpsGet } from 'node:https';
import { text } from 'node:stream/consumers';
import type { Credentials } from './member.ts';

export interface MemberMetrics {
  readonly version?: string | undefined;
  readonly usedBytes?: number | undefined;
  readonly liveBytes?: number | undefined;
  /** Negative if there is no quota. */
  readonly quotaBytes?: number | undefined;
}

/** The page that a member serves on its client port, to any user. Before etcd 3.6, nothing else tells the quota. */
export async function readMetricsPage(
  endpoint: string,
  tls: Credentials['tls'],
  signal: AbortSignal,
): Promise<MemberMetrics> {
  const options = { ...tls, agent: false, signal };
  const request = tls
    ? httpsGet(`https://${endpoint}/metrics`, options)
    : httpGet(`http://${endpoint}/metrics`, options);
  const [response]: IncomingMessage[] = await once(
    request.on('error', () => {}),
    'response',
  );
  const page = response ? await text(response) : '';
  const gauge = (name: string): number | undefined =>
    Number(new RegExp(`^${name} (\\S+)$`, 'm').exec(page)?.[1]) || undefined;
  return {
    version: /^etcd_server_version\{server_version="(.*?)"/m.exec(page)?.[1],
    usedBytes: gauge('etcd_mvcc_db_total_size_in_bytes'),
    liveBytes: gauge('etcd_mvcc_db_total_size_in_use_in_bytes'),
    quotaBytes: gauge('etcd_server_quota_backend_bytes'),
  };
}
