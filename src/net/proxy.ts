/** Which proxy to use. The rules for the environment are those of Go's net/http, and so of kubectl and vault. */
import { BlockList, isIP } from 'node:net';

export function proxyFor(server: URL, configured: string, environment: NodeJS.ProcessEnv): URL | undefined {
  if (configured) return proxyURL(configured, "the kubeconfig's proxy-url");
  const variable = (name: string): string => environment[name] || environment[name.toLowerCase()] || '';
  const name = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const host = unbracketed(server.hostname);
  const port = server.port || (server.protocol === 'https:' ? '443' : '80');
  const exceptions = ['127.0.0.0/8', '::1', ...variable('NO_PROXY').toLowerCase().split(',')];
  if (!variable(name) || host === 'localhost' || exceptions.some((each) => covers(each.trim(), host, port))) {
    return undefined;
  }
  return proxyURL(variable(name), name);
}

export function unbracketed(host: string): string {
  return host.replace(/^\[(.*)\]$/, '$1');
}

function proxyURL(text: string, origin: string): URL {
  // Go's socks5 leaves names to the proxy, which elsewhere is called socks5h.
  const written = text.includes('://') ? text.replace(/^socks5:/, 'socks5h:') : `http://${text}`;
  if (/^(https?|socks\w*):/i.test(written) && URL.canParse(written)) return new URL(written);
  // Not quoted: it may hold a password.
  throw new Error(`${origin} is no http://, https:// or socks5:// URL`);
}

function covers(exception: string, host: string, port: string): boolean {
  if (exception === '*') return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(exception) ?? [];
  if (network) return inNetwork(host, network, Number(bits));
  const [, named = exception, onlyPort = port] = isIP(exception) ? [] : (/^(.+):(\d+)$/.exec(exception) ?? []);
  const name = unbracketed(named).replace(/^\*\./, '.');
  if (name === '' || onlyPort !== port) return false;
  if (isIP(name) || isIP(host)) return inNetwork(host, name);
  return name.startsWith('.') ? host.endsWith(name) : host === name || host.endsWith(`.${name}`);
}

function inNetwork(host: string, network: string, bits?: number): boolean {
  if (!isIP(host) || isIP(host) !== isIP(network)) return false;
  const [family, allBits] = isIP(host) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (bits !== undefined && bits > allBits) return false;
  const list = new BlockList();
  list.addSubnet(network, bits ?? allBits, family);
  return list.check(host, family);
}
