import { eventually } from './eventually.ts';
import { inNamespace } from './network.ts';
import { Process, run } from './process.ts';
import { tool } from './tools.ts';

/** A Vault in development mode, with KV v2 at secret/. Its root token is `root`. */
export async function startVault(port: number, netns?: string) {
  const url = `http://127.0.0.1:${port}`;
  const command = (...args: string[]) =>
    netns ? inNamespace(netns, [tool('vault'), ...args]) : [tool('vault'), ...args];
  const flags = ['-dev', '-dev-root-token-id=root', '-dev-no-store-token', `-dev-listen-address=127.0.0.1:${port}`];
  const process = new Process(['setpriv', '--pdeathsig=KILL', ...command('server', ...flags)]);
  await eventually(() => process.stdout.includes('Root Token'));
  const vault = (args: string[], input?: string) =>
    run(command(...args), { env: { VAULT_ADDR: url, VAULT_TOKEN: 'root' }, input });
  return {
    url,
    process,
    vault,
    put: (path: string, data: object) => vault(['kv', 'put', path, '-'], JSON.stringify(data)),
  };
}
