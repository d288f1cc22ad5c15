import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { messageOf } from '../../crd/errors.ts';
import { z } from '../../crd/zod.ts';
import { proxyFor } from '../../net/proxy.ts';

export interface ClusterChoice {
  /** Files, separated as in KUBECONFIG. Default: that variable, then ~/.kube/config, then the pod's own account. */
  readonly kubeconfig?: string | undefined;
  /** Default: the current context. */
  readonly context?: string | undefined;
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

// As in Go, null and absence are the same as an empty value.
const text = z
  .union([z.string(), z.number()])
  .nullish()
  .transform((value) => String(value ?? ''));
// kubectl reads YAML 1.1, in which `yes` and `on` are true.
const flag = z
  .unknown()
  .optional()
  .transform((value) => /^(true|y|yes|on)$/i.test(String(value)));

const clusterSchema = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': flag,
  'tls-server-name': text,
  'proxy-url': text,
  'disable-compression': flag,
  extensions: z.array(z.object({ name: text, extension: z.unknown().optional() })).nullish(),
});

const execSchema = z.object({
  apiVersion: text,
  command: text,
  args: z.array(text).nullish(),
  env: z.array(z.object({ name: text, value: text })).nullish(),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: z.enum(['', 'Never', 'IfAvailable', 'Always']).nullish(),
});

const userSchema = z.object({
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  token: text,
  tokenFile: text,
  /** Not kubectl's, but its JavaScript client's. */
  'token-file': text,
  username: text,
  password: text,
  as: text,
  'as-uid': text,
  'as-groups': z.array(text).nullish(),
  'as-user-extra': z.record(z.string(), z.array(text).nullish()).nullish(),
  'auth-provider': z.object({ name: text, config: z.unknown().optional() }).nullish(),
  exec: execSchema.nullish(),
});

/** An entry is judged only if it is chosen: a broken one for another cluster is no obstacle. */
const entries = z.array(z.looseObject({ name: text })).nullish();
const fileSchema = z.object({ 'current-context': text, clusters: entries, users: entries, contexts: entries });

export type Cluster = z.infer<typeof clusterSchema>;
export type User = z.infer<typeof userSchema>;
export type Exec = z.infer<typeof execSchema>;
type File = z.infer<typeof fileSchema> & { readonly path: string };

/** One context, with every path made absolute. */
export interface Target {
  /** Undefined for a pod's own account. */
  readonly context: string | undefined;
  readonly url: URL;
  readonly proxy: URL | undefined;
  readonly cluster: Cluster;
  readonly user: User;
}

/** Picks the cluster and the user that kubectl would, but never falls back to dialling localhost. */
export function loadKubeconfig({ kubeconfig, context }: ClusterChoice): Target {
  const listed = kubeconfig || process.env.KUBECONFIG;
  const paths = listed ? listed.split(delimiter) : [join(homedir(), '.kube', 'config')];
  const files = paths.filter((path) => existsSync(path)).map(loadFile);
  if (files.length > 0) return choose(files, context || files.map((file) => file['current-context']).find(Boolean));
  if (!listed && !context && process.env.KUBERNETES_SERVICE_HOST) return podTarget(process.env.KUBERNETES_SERVICE_HOST);
  throw new Error(`there is no kubeconfig at ${paths.join(' or ')}: pass --kubeconfig or set KUBECONFIG`);
}

function choose(files: readonly File[], context: string | undefined): Target {
  const names = context ? find(files, 'context', context, z.object({ cluster: text, user: text }))?.entry : undefined;
  const cluster = names && find(files, 'cluster', names.cluster, clusterSchema);
  if (!names || !cluster?.entry.server) {
    const problem = context ? `no cluster for the context "${context}"` : 'no current context';
    const known = files.flatMap(({ contexts }) => contexts ?? []).map(({ name }) => name);
    throw new Error(
      `the kubeconfig has ${problem}: pass --store kubernetes:CONTEXT (its contexts: ${known.join(', ') || 'none'})`,
    );
  }
  const { entry, folder } = cluster;
  const written = entry.server.includes('://') ? entry.server : `http://${entry.server}`;
  if (!/^https?:/i.test(written) || !URL.canParse(written)) {
    throw new Error(`the kubeconfig's cluster "${names.cluster}" has a server that is no http:// or https:// URL`);
  }
  const url = new URL(written);
  const user = find(files, 'user', names.user, userSchema);
  return {
    context,
    url,
    proxy: proxyFor(url, entry['proxy-url'], process.env),
    cluster: { ...entry, 'certificate-authority': within(folder, entry['certificate-authority']) },
    user: user ? userWithin(user.folder, user.entry) : userSchema.parse({}),
  };
}

/** The first file that has the name gives the whole entry, and the folder that its paths are relative to. */
function find<Entry>(
  files: readonly File[],
  kind: 'cluster' | 'user' | 'context',
  name: string,
  schema: z.ZodType<Entry>,
): { readonly entry: Entry; readonly folder: string } | undefined {
  for (const file of files) {
    const found = file[`${kind}s`]?.find((each) => each.name === name);
    if (found) return { entry: checked(file.path, schema, found[kind]), folder: dirname(resolve(file.path)) };
  }
  return undefined;
}

function userWithin(folder: string, user: User): User {
  const { exec } = user;
  return {
    ...user,
    'client-certificate': within(folder, user['client-certificate']),
    'client-key': within(folder, user['client-key']),
    tokenFile: within(folder, user.tokenFile) || user['token-file'],
    // A bare name is looked up in PATH.
    exec: exec?.command.includes('/') ? { ...exec, command: within(folder, exec.command) } : exec,
  };
}

function within(folder: string, path: string): string {
  return path && resolve(folder, path);
}

/** It takes no proxy from the environment: one that is set there for git would cut the pod off from its own cluster. */
function podTarget(host: string): Target {
  const port = process.env.KUBERNETES_SERVICE_PORT ?? '443';
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return {
    context: undefined,
    url: new URL(server),
    proxy: undefined,
    cluster: clusterSchema.parse({ server, 'certificate-authority': `${SERVICE_ACCOUNT}/ca.crt` }),
    user: userSchema.parse({ tokenFile: `${SERVICE_ACCOUNT}/token` }),
  };
}

function loadFile(path: string): File {
  const source = readFileSync(path, 'utf8');
  let value: unknown;
  try {
    // Pretty errors would quote the file, and with it a secret.
    const [document] = parseAllDocuments(source, { prettyErrors: false, uniqueKeys: false, merge: true });
    if (document?.errors[0]) throw document.errors[0];
    value = document?.toJS();
  } catch (error) {
    throw new Error(`${path} is no valid kubeconfig: ${messageOf(error)}`);
  }
  return { ...checked(path, fileSchema, value), path };
}

function checked<Value>(path: string, schema: z.ZodType<Value>, value: unknown): Value {
  const result = schema.safeParse(value ?? {});
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new Error(
    `${path} is no valid kubeconfig: ${[issue?.path.join('.'), issue?.message].filter(Boolean).join(': ')}`,
  );
}
