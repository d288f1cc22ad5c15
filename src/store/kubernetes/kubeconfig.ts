import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { parse } from 'yaml';
import { messageOf } from '../../crd/errors.ts';
import { z } from '../../crd/zod.ts';

export interface ClusterChoice {
  /** Files, separated as in KUBECONFIG. Default: that variable, then ~/.kube/config, then the pod's own account. */
  readonly kubeconfig?: string | undefined;
  /** Default: the current context. */
  readonly context?: string | undefined;
}

const userEntry = z.object({ name: z.string(), user: z.object({ tokenFile: z.string() }) });
const withUsers = z.object({ users: z.array(z.unknown()) });

/**
 * Picks the cluster that kubectl would. The library's own `loadFromDefault` does not: it lets the last file choose
 * the context, refuses names that repeat, and falls back to dialling localhost.
 */
export function loadKubeconfig({ kubeconfig, context }: ClusterChoice): KubeConfig {
  const listed = kubeconfig || process.env.KUBECONFIG;
  const paths = listed ? listed.split(delimiter) : [join(homedir(), '.kube', 'config')];
  const files = paths.filter((path) => existsSync(path)).map(loadFile);
  const config = new KubeConfig();
  if (files.length > 0) {
    // Look-ups take the first entry of a name.
    config.loadFromOptions({
      clusters: files.flatMap(({ clusters }) => clusters),
      users: files.flatMap(({ users }) => users),
      contexts: files.flatMap(({ contexts }) => contexts),
      currentContext: context || files.find(({ currentContext }) => currentContext)?.currentContext,
    });
  } else if (!listed && !context && process.env.KUBERNETES_SERVICE_HOST) {
    config.loadFromCluster();
  } else {
    throw new Error(`there is no kubeconfig at ${paths.join(' or ')}: pass --kubeconfig or set KUBECONFIG`);
  }
  if (config.getCurrentCluster()) return config;
  const problem = config.currentContext
    ? `no cluster for the context "${config.currentContext}"`
    : 'no current context';
  const known = config.contexts.map(({ name }) => name).join(', ') || 'none';
  throw new Error(`the kubeconfig has ${problem}: pass --store kubernetes:CONTEXT (its contexts: ${known})`);
}

function loadFile(path: string): KubeConfig {
  const config = new KubeConfig();
  const text = readFileSync(path, 'utf8');
  let document: unknown;
  try {
    document = parse(text, { prettyErrors: false }) ?? {};
    config.loadFromString(JSON.stringify(document));
  } catch (error) {
    throw new Error(`${path} is no valid kubeconfig: ${messageOf(error)}`);
  }
  config.makePathsAbsolute(dirname(resolve(path)));
  // The library does not know kubectl's `tokenFile` key, but has a provider that does the same.
  for (const entry of withUsers.safeParse(document).data?.users ?? []) {
    const { data } = userEntry.safeParse(entry);
    const user = data && config.getUser(data.name);
    if (!user) continue;
    const tokenFile = resolve(dirname(path), data.user.tokenFile);
    Object.assign(user, { authProvider: { name: 'tokenFile', config: { tokenFile } } });
  }
  return config;
}
