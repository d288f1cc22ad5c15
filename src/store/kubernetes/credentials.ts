/** What a kubeconfig's user and cluster make of each request. */
import { existsSync, readFileSync } from 'node:fs';
import type { OutgoingHttpHeaders } from 'node:http';
import { rootCertificates } from 'node:tls';
import type { Issued } from './exec-plugin.ts';
import type { Cluster, Exec, Target, User } from './kubeconfig.ts';

/** Where Debian, Fedora, SUSE and Alpine keep the authorities that the host trusts. */
const HOST_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

export interface Credentials {
  readonly headers: OutgoingHttpHeaders;
  /** PEM text. */
  readonly tls: { readonly ca?: string; readonly cert?: string | undefined; readonly key?: string | undefined };
  /** Since the epoch. */
  readonly expiresAt: number;
}

type Plugin = (exec: Exec, cluster: Cluster, ca: string) => Promise<Issued>;

export async function credentialsOf({ url, cluster, user }: Target, plugin: Plugin): Promise<Credentials> {
  const headers = impersonation(user);
  const expiresAt = Number.POSITIVE_INFINITY;
  // kubectl sends no credentials in the clear. Here, a kubeconfig that calls the cluster insecure asks for that.
  if (url.protocol === 'http:' && !cluster['insecure-skip-tls-verify']) return { headers, tls: {}, expiresAt };

  const ca = pem(cluster['certificate-authority-data'], cluster['certificate-authority']);
  const cert = pem(user['client-certificate-data'], user['client-certificate']);
  const key = cert && pem(user['client-key-data'], user['client-key']);
  const token = tokenOf(user) || (await providedToken(user));
  // As in kubectl, a plug-in is for a user who has nothing else.
  const issued = user.exec && !token && !user.username && !cert ? await plugin(user.exec, cluster, ca) : undefined;
  const bearer = token || issued?.token;
  if (bearer) headers.Authorization = `Bearer ${bearer}`;
  else if (user.username) headers.Authorization = basic(user.username, user.password);
  else if (url.username) headers.Authorization = basicOf(url);
  return {
    headers,
    tls: { ca: ca || hostAuthorities(), cert: cert || issued?.cert, key: key || issued?.key },
    expiresAt: issued?.expiresAt ?? expiresAt,
  };
}

export function basicOf({ username, password }: URL): string {
  return basic(decodeURIComponent(username), decodeURIComponent(password));
}

function basic(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

function pem(base64: string, path: string): string {
  return base64 ? Buffer.from(base64, 'base64').toString() : path && readFileSync(path, 'utf8');
}

/** The file is the one that rotates, so it wins while it is there. */
function tokenOf({ token, tokenFile }: User): string {
  const fromFile = tokenFile && (!token || existsSync(tokenFile)) ? readFileSync(tokenFile, 'utf8') : '';
  return fromFile.trim() || token.trim();
}

/** `auth-provider`, which kubectl still knows for OIDC. The library takes most of a second to load. */
async function providedToken({ 'auth-provider': authProvider }: User): Promise<string> {
  if (!authProvider) return '';
  const config = new (await import('@kubernetes/client-node')).KubeConfig();
  const unused = { name: 'unused', server: 'https://unused.invalid', skipTLSVerify: false };
  config.loadFromClusterAndUser(unused, { name: 'user', authProvider });
  const headers: OutgoingHttpHeaders = {};
  await config.applyToHTTPSOptions({ headers });
  return String(headers.Authorization ?? '')
    .replace(/^Bearer /, '')
    .trim();
}

/** Go trusts the host's authorities, and Node only its own. */
function hostAuthorities(): string {
  const bundle = [process.env.SSL_CERT_FILE ?? '', ...HOST_BUNDLES].find(existsSync);
  const files = [bundle ?? '', process.env.NODE_EXTRA_CA_CERTS ?? ''].filter(existsSync);
  return [...rootCertificates, ...files.map((file) => readFileSync(file, 'utf8'))].join('\n');
}

function impersonation(user: User): OutgoingHttpHeaders {
  const extras = Object.entries(user['as-user-extra'] ?? {}).map(
    ([key, values]) =>
      [`Extra-${encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29')}`, values ?? []] as const,
  );
  const fields = [
    ['User', [user.as]],
    ['Uid', [user['as-uid']]],
    ['Group', user['as-groups'] ?? []],
    ...extras,
  ] as const;
  return Object.fromEntries(
    fields
      .filter(([, values]) => values.some(Boolean))
      // Node writes a header as Latin-1, and the server reads it as UTF-8.
      .map(([name, values]) => [`Impersonate-${name}`, values.map((value) => Buffer.from(value).toString('latin1'))]),
  );
}
