/** Translates fleet's daemon settings: fleet.conf, and FLEET_* variables as a shell or a drop-in sets them. */
import { quote, suggestion } from '../unit/error.ts';

export interface FleetSetting {
  /** As in fleet.conf: `etcd_servers`. */
  readonly name: string;
  readonly value: string;
  readonly origin: string;
}

export interface Translation {
  /** By the names of Flotilla's file. */
  readonly settings: ReadonlyMap<string, Omit<FleetSetting, 'name'>>;
  /** What has no equivalent, and what to do instead. */
  readonly notes: readonly string[];
}

const RENAMED = new Map([
  ['etcd_cafile', 'etcd-ca-file'],
  ['etcd_certfile', 'etcd-cert-file'],
  ['etcd_keyfile', 'etcd-key-file'],
  ['etcd_username', 'etcd-username'],
  ['etcd_password', 'etcd-password'],
  ['etcd_request_timeout', 'store-timeout'],
  ['public_ip', 'address'],
  ['metadata', 'metadata'],
  ['agent_ttl', 'ttl'],
  ['systemd_user', 'user'],
]);

const LEFT_OUT = new Map([
  ['disable_engine', 'the engine is "flotilla server", so start that only where one should run'],
  ['units_directory', "the agent writes into systemd's own unit folder"],
  ['engine_reconcile_interval', 'controllers act on changes and do not poll'],
  ['disable_watches', 'an agent watches only its own machine'],
  ['enable_grpc', 'all parts talk through the store'],
  ['token_limit', 'a page holds 100 entries'],
  ['verify_units', 'see --allowed-signers'],
  ['authorized_keys_file', 'see --allowed-signers'],
]);

const KNOWN = [...RENAMED.keys(), ...LEFT_OUT.keys(), 'etcd_servers', 'etcd_key_prefix', 'verbosity'];

/** The last that the file gives for each name. */
export function settingsOfFile(path: string, text: string): FleetSetting[] {
  const settings = new Map<string, FleetSetting>();
  for (let start = 0, number = 1; start < text.length; number++) {
    const end = text.indexOf('\n', start) + 1 || text.length;
    const line = text.slice(start, end).trim();
    start = end;
    if (line === '') continue;
    for (const setting of settingsOfLine(line, `${path}, line ${number}`)) settings.set(setting.name, setting);
  }
  return [...settings.values()];
}

function settingsOfLine(written: string, origin: string): FleetSetting[] {
  const line = written.replace(/^export\s+/, '');
  if (/^([#;]|\[[\w-]*\]$)/.test(line)) return [];
  const variables = /^Environment\s*=(.*)/.exec(line)?.[1];
  if (variables === undefined) return [settingOf(line, origin)];
  const words = variables.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words
    .map(unquoted)
    .filter((word) => word.startsWith('FLEET_'))
    .map((word) => settingOf(word, origin));
}

export function settingsOfEnvironment(environment: Readonly<Record<string, string | undefined>>): FleetSetting[] {
  return Object.entries(environment)
    .filter(([name]) => name.startsWith('FLEET_') && KNOWN.includes(plainName(name)))
    .map(([name, value = '']) => ({ name: plainName(name), value, origin: name }));
}

function settingOf(assignment: string, origin: string): FleetSetting {
  const [, key, written] = /^([^=\s]+)\s*=\s*(.*)$/.exec(assignment) ?? [];
  if (key === undefined || written === undefined) throw new Error(`${origin}: expected setting=value`);
  const name = plainName(key);
  if (!KNOWN.includes(name)) throw new Error(`${origin}: fleet has no setting ${quote(key)}${suggestion(name, KNOWN)}`);
  const value = /^("[^"]*"|'[^']*'|\[.*\])\s*([#;].*)?$/.exec(written)?.[1] ?? written;
  if (value === written && /^[^"'].*\s[#;]/.test(value)) {
    throw new Error(`${origin}: put the value in quotes, or its comment on a line of its own`);
  }
  return { name, value: unquoted(value), origin };
}

function plainName(key: string): string {
  return key.toLowerCase().replace(/^fleet_/, '');
}

function unquoted(text: string): string {
  return text.replace(/^(["'])(.*)\1$/, '$2');
}

/** A later setting overrides an earlier one, and an empty value is an unset one. */
export function translate(given: readonly FleetSetting[]): Translation {
  const fleet = new Map(given.map((setting) => [setting.name, setting]));
  const settings = new Map([['store', storeOf(fleet.get('etcd_servers'), fleet.get('etcd_key_prefix')?.value)]]);
  const notes: string[] = [];
  for (const { name, value, origin } of fleet.values()) {
    if (value === '') continue;
    const renamed = RENAMED.get(name);
    if (renamed) settings.set(renamed, { value, origin });
    if (name === 'verbosity') settings.set('log-level', { value: Number(value) > 0 ? 'debug' : 'info', origin });
    if (LEFT_OUT.has(name)) notes.push(`${origin}: ${name} is left out: ${LEFT_OUT.get(name)}`);
  }
  return { settings, notes };
}

// fleet's default is spelled out, because Flotilla's own is an embedded store.
function storeOf(servers: FleetSetting | undefined, prefix = ''): Omit<FleetSetting, 'name'> {
  const origin = servers?.origin ?? 'etcd_servers';
  const list = servers?.value.replace(/^\[(.*)\]$/, '$1').match(/[^\s,"']+/g) ?? ['http://127.0.0.1:2379'];
  const urls = list.map((server) => {
    const [, secure, host] = /^http(s?):\/\/([^/@]+)\/?$/.exec(server) ?? [];
    if (host === undefined) throw new Error(`${origin}: each server must be http://HOST:PORT or https://HOST:PORT`);
    return { secure, host };
  });
  const [scheme, ...others] = new Set(urls.map(({ secure }) => `etcd${secure}`));
  if (others.length > 0) throw new Error(`${origin}: the servers mix http and https`);
  const folder = prefix.replace(/^\/+|\/+$/g, '');
  const path = folder === '' || folder === '_coreos.com/fleet' ? '' : `/${folder}`;
  return { value: `${scheme}://${urls.map(({ host }) => host).join(',')}${path}`, origin };
}
