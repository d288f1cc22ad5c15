import { usageError } from '../config/exit.ts';
import { readPem } from '../config/pem.ts';
import type { AGENT_SETTINGS, Settings } from '../config/table.ts';
import { Agent } from '../controllers/agent/agent.ts';
import type { AgentSettings } from '../controllers/agent/state/settings.ts';
import type { Journal } from '../crd/logs.ts';
import type { Task } from '../runtime/wait.ts';
import { readSigners, type Verify, verifier } from '../signing/verify.ts';
import { openHost } from '../systemd/open-host.ts';
import type { CommonSettings, Daemon, Part } from './daemon.ts';
import { defaultAddress, hostOptionsOf } from './identity.ts';
import { managedJournal } from './journal.ts';
import { machineNameOf } from './machine-name.ts';
import type { Instances } from './presence.ts';

type Own = CommonSettings & Settings<typeof AGENT_SETTINGS>;

export async function agentPart({
  settings,
  backend,
  context,
  add,
}: Pick<Daemon<Own>, 'settings' | 'backend' | 'context'> & {
  add(part: Pick<Part<Own>, 'close'>): void;
}): Promise<Required<Omit<Part<Own>, 'close'>> & Instances & { readonly journal: Journal }> {
  const { artifactCaFile } = settings;
  if (settings.rebootSentinel && settings.user)
    throw usageError("--reboot-sentinel needs the system's manager, not --user");
  const artifactCa = async (): Promise<string | undefined> =>
    artifactCaFile && readPem('--artifact-ca-file', artifactCaFile);
  await artifactCa();
  const host = await openHost({ ...hostOptionsOf(settings), artifactCa }, context);
  // At once: its connection to the bus would keep a process alive that fails below.
  add({ close: () => host.close() });
  const name = await machineNameOf(settings.name, host, backend.store, context);
  const fixed = { name, ttlSeconds: settings.ttl, rebootSentinel: settings.rebootSentinel };
  let checking: { readonly source: string; readonly verify: Verify } | undefined;
  // A new function makes the agent judge every revision again, so there is one only when the signers have changed.
  const verifierFor = async (file: string): Promise<Verify> => {
    const source = `${file}\n${await readSigners(file)}`;
    if (checking?.source !== source) checking = { source, verify: verifier(file) };
    return checking.verify;
  };
  const agentSettingsOf = async ({ metadata = {}, allowedSigners }: Own): Promise<AgentSettings> => {
    const verify = allowedSigners ? await verifierFor(allowedSigners) : undefined;
    return { ...fixed, address: settings.address ?? defaultAddress(), metadata, verify };
  };
  const initial = await agentSettingsOf(settings);
  const agent = new Agent({ store: backend.store, context, host, settings: initial });
  const journal = managedJournal(host, agent);
  if (settings.logsListen)
    add(await (await import('./log-port.ts')).serveLogPort(settings.logsListen, { journal, host, context }));
  const alone: Task = (signal) => agent.run(signal);
  const member = { name, journal, run: alone };
  const { servers } = backend;
  return {
    name,
    journal,
    run: servers ? await (await import('./membership.ts')).asMember(servers, host, member, context) : alone,
    endpoints: () => agent.endpoints(),
    readiness: () => agent.readiness(),
    reload: async (latest) => agent.reconfigure(await agentSettingsOf(latest)),
  };
}
