import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { isatty } from 'node:tty';
import { messageOf } from '../../crd/errors.ts';
import { isRecord, tryParseJson } from '../../crd/json.ts';
import { z } from '../../crd/zod.ts';
import type { Cluster, Exec } from './kubeconfig.ts';

/** For a plug-in that nobody watches. At a terminal, a login takes as long as it takes. */
const UNATTENDED_LIMIT_MS = 60_000;
const CLUSTER_EXTENSION = 'client.authentication.k8s.io/exec';

const answer = z.object({
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.string().nullish(),
  }),
});

export interface Issued {
  readonly token?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  /** Since the epoch. Infinite if it lasts until the server refuses it. */
  readonly expiresAt: number;
}

/** Runs a kubeconfig's credential plug-in, by the protocol of client.authentication.k8s.io. */
export async function runPlugin(exec: Exec, cluster: Cluster, ca: string, signal: AbortSignal): Promise<Issued> {
  const failure = (what: string): Error => new Error(`the credential plug-in ${exec.command} ${what}`);
  const interactive = exec.interactiveMode !== 'Never' && isatty(0);
  if (exec.interactiveMode === 'Always' && !interactive) {
    throw failure('has interactiveMode: Always, but standard input is no terminal');
  }
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(cluster, ca) : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion: exec.apiVersion, spec }),
  };
  const attended = interactive || isatty(2);
  const child = spawn(exec.command, exec.args ?? [], {
    env,
    signal,
    killSignal: 'SIGKILL',
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', attended ? 'inherit' : 'pipe'],
  });
  let output = '';
  let complaint = '';
  child.stdout?.setEncoding('utf8').on('data', (chunk) => {
    output += chunk;
  });
  child.stderr?.setEncoding('utf8').on('data', (chunk) => {
    // It may be a link to log in at, which is of no use afterwards.
    process.stderr.write(chunk);
    complaint = (complaint + chunk).slice(-500);
  });
  const patience = attended ? undefined : AbortSignal.timeout(UNATTENDED_LIMIT_MS);
  const [code, killedBy] = await once(child, 'close', { signal: patience }).catch((error: unknown) => {
    child.kill('SIGKILL');
    // A child of its own may keep the pipes open, and with them this process.
    for (const pipe of [child.stdout, child.stderr]) pipe?.destroy();
    if (patience?.aborted) throw failure(`did not end within ${UNATTENDED_LIMIT_MS / 1000} s`);
    const missing = isRecord(error) && error.code === 'ENOENT';
    throw failure(missing ? `is not installed. ${exec.installHint}`.trim() : `cannot run: ${messageOf(error)}`);
  });
  if (code !== 0) throw failure(`failed (${killedBy ?? `exit code ${code}`}) ${complaint}`.trim());

  const status = answer.safeParse(tryParseJson(output)).data?.status;
  if (!status?.token && !(status?.clientCertificateData && status.clientKeyData)) {
    throw failure('printed no ExecCredential with a token, or with a certificate and its key');
  }
  return {
    token: status.token || undefined,
    cert: status.clientCertificateData || undefined,
    key: status.clientKeyData || undefined,
    expiresAt: Date.parse(status.expirationTimestamp ?? '') || Number.POSITIVE_INFINITY,
  };
}

function clusterInfo(cluster: Cluster, ca: string): object {
  const given = {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
    'certificate-authority-data': Buffer.from(ca).toString('base64'),
    'proxy-url': cluster['proxy-url'],
    'disable-compression': cluster['disable-compression'],
  };
  const config = cluster.extensions?.find(({ name }) => name === CLUSTER_EXTENSION)?.extension ?? null;
  return { ...Object.fromEntries(Object.entries(given).filter(([, value]) => value)), config };
}
