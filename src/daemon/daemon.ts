/** What `server` and `agent` share: settings, logs, the store, probes, Consul and signals. */
import { execFile } from 'node:child_process';
import { setMaxListeners } from 'node:events';
import type { Probes } from '../api/health.ts';
import { readSettingFile } from '../config/files.ts';
import { openBackend } from '../config/open-backend.ts';
import type { OnOverride } from '../config/resolve.ts';
import { storeSettingsOf } from '../config/store-settings.ts';
import { DAEMON_SETTINGS, nameOf, SETTING_GROUPS, type Settings, STORE_SETTINGS } from '../config/table.ts';
import { messageOf } from '../crd/errors.ts';
import { sameJson } from '../crd/json.ts';
import type { Context, Logger } from '../runtime/context.ts';
import { runTogether, type Task, withTimeout } from '../runtime/wait.ts';
import { abortable } from '../store/abortable.ts';
import type { Backend } from '../store/backend.ts';
import { UnsupportedServer } from '../store/minimum-version.ts';
import { VERSION } from '../version.ts';
import { createContext } from './context.ts';
import { DaemonStore } from './store.ts';

export const COMMON_SETTINGS = { ...STORE_SETTINGS, ...DAEMON_SETTINGS };
export type CommonSettings = Settings<typeof COMMON_SETTINGS>;

/** How long the start waits to hear the store's version. */
const VERSION_PATIENCE_MS = 2000;

/** One job of a daemon. */
export interface Part<Own> {
  /** The daemon ends when any of these does. */
  readonly run?: Task;
  readonly readiness?: () => string | undefined | Promise<string | undefined>;
  /** Applies the settings that SIGHUP reread, or throws and keeps the old ones. */
  readonly reload?: (settings: Own) => void | Promise<void>;
  /** Called whether or not it ran. */
  readonly close?: () => void | Promise<void>;
}

export interface Daemon<Own> {
  readonly settings: Own;
  readonly backend: Backend;
  readonly context: Context;
  /** Undefined when nothing listens. */
  readonly probes: Probes | undefined;
  add(part: Part<Own>): void;
}

export async function runDaemon<Own extends CommonSettings>(
  load: (onOverride: OnOverride) => Promise<Own>,
  listens: (settings: Own) => boolean,
  assemble: (daemon: Daemon<Own>) => Promise<void>,
): Promise<void> {
  const stop = stopSignal();
  const reloadOnHangup = catchHangups();

  const overrides: Parameters<OnOverride>[0][] = [];
  const settings = await load((override) => overrides.push(override));
  const metrics = listens(settings) ? (await import('../api/metrics.ts')).prometheusMetrics() : undefined;
  const context = createContext(settings.logLevel, metrics);
  const { log } = context;
  const warnOfOverride: OnOverride = (override) => log.warn(override, 'ignoring a setting that is overridden');
  overrides.forEach(warnOfOverride);
  const opened = await openBackend(await storeSettingsOf(settings));
  const store = new DaemonStore(opened, context, settings.ttl, metrics?.storeRequest);
  const backend: Backend = {
    ...opened,
    store,
    get upkeep(): Backend['upkeep'] {
      return store.upkeep;
    },
  };
  const parts: Part<Own>[] = [{ close: () => store.close() }];
  try {
    parts.push({ reload: ({ logLevel }) => void Object.assign(log, { level: logLevel }) });
    parts.push(await etcdCredentials(store, settings));
    parts.push(await supportedServer(store, context, stop));
    const readiness = async (): Promise<string | undefined> =>
      (await Promise.all(parts.map((part) => part.readiness?.()))).find(Boolean);
    const probes = metrics && { readiness, metrics: metrics.text };
    await assemble({ settings, backend, context, probes, add: (part) => parts.push(part) });

    log.info({ version: VERSION, store: store.description }, 'started');
    const variables = Object.keys(process.env).filter((name) => name.startsWith('FLEET_'));
    if (variables.length > 0) log.warn({ variables }, 'not read; "flotilla convert --fleet-settings" translates them');
    notifyReady(log);
    reloadOnHangup(() => reload(() => load(warnOfOverride), settings, parts, log));
    await runTogether(
      stop,
      parts.flatMap(({ run }) => run ?? []),
    );
    log.info({}, 'stopped');
  } finally {
    for (const part of parts.toReversed()) await part.close?.();
  }
}

/** A second signal ends the process at once. */
function stopSignal(): AbortSignal {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  for (const name of ['SIGTERM', 'SIGINT']) process.once(name, () => stop.abort(new Error(`stopped by ${name}`)));
  return stop.signal;
}

/** Reloads run one at a time, and one that is asked for during start-up waits for its end. */
function catchHangups(): (reload: () => Promise<void>) => void {
  let provide = (_reload: () => Promise<void>): void => {};
  const started = new Promise<() => Promise<void>>((resolve) => {
    provide = resolve;
  });
  let queue = Promise.resolve();
  process.on('SIGHUP', () => {
    queue = queue.then(async () => (await started)());
  });
  return provide;
}

async function reload<Own extends CommonSettings>(
  load: () => Promise<Own>,
  initial: Own,
  parts: readonly Part<Own>[],
  log: Logger,
): Promise<void> {
  const keepOld = (error: unknown): undefined =>
    void log.error({ error: messageOf(error) }, 'cannot reload; keeping what was in force');
  const settings = await load().catch(keepOld);
  if (!settings) return;
  for (const part of parts) await Promise.resolve(settings).then(part.reload).catch(keepOld);
  const waiting = needRestart(initial, settings);
  if (waiting.length > 0) log.warn({ settings: waiting }, 'these changes need a restart');
  log.info({}, 'reloaded');
}

function needRestart(before: Record<string, unknown>, after: Record<string, unknown>): string[] {
  return Object.values(SETTING_GROUPS)
    .flatMap((group) => Object.entries(group))
    .filter(([key, { reloads }]) => !reloads && JSON.stringify(before[key]) !== JSON.stringify(after[key]))
    .map(([key]) => nameOf(key));
}

/** Ends the daemon on a server that is too old: at once, or when one that is down now first answers. */
async function supportedServer(store: DaemonStore, { clock }: Context, stop: AbortSignal): Promise<Part<unknown>> {
  await withTimeout(clock, VERSION_PATIENCE_MS, stop, (signal) => abortable(store.checkServer(), signal)).catch(
    (error: unknown) => {
      if (error instanceof UnsupportedServer) throw error;
    },
  );
  return { run: async (signal) => Promise.reject(await abortable(store.refused, signal)) };
}

/** Reconnects only when a certificate or the password has changed, since that costs a relist. */
async function etcdCredentials(store: DaemonStore, initial: CommonSettings): Promise<Part<CommonSettings>> {
  const read = async (settings: CommonSettings): Promise<unknown[]> => {
    const files = (['etcdCaFile', 'etcdCertFile', 'etcdKeyFile'] as const).map(
      (key) => settings[key] && readSettingFile(key, settings[key]),
    );
    return Promise.all([...files, storeSettingsOf(settings).then(({ etcdPassword }) => etcdPassword)]);
  };
  let inUse = await read(initial);
  return {
    async reload(settings): Promise<void> {
      const latest = await read(settings);
      if (sameJson(latest, inUse)) return;
      const { etcdCaFile, etcdCertFile, etcdKeyFile, etcdPassword } = await storeSettingsOf(settings);
      const renewed = { ...(await storeSettingsOf(initial)), etcdCaFile, etcdCertFile, etcdKeyFile, etcdPassword };
      await store.replace(await openBackend(renewed));
      inUse = latest;
    },
  };
}

/** Node has no datagram Unix sockets, so a child says it, which needs NotifyAccess=all. */
function notifyReady(log: Logger): void {
  if (!process.env.NOTIFY_SOCKET) return;
  execFile('systemd-notify', ['--ready'], (error) => {
    if (error) log.error({ error: error.message }, 'cannot tell systemd that this service is ready');
  });
  // Other children, such as systemctl, would report their own exit status there.
  delete process.env.NOTIFY_SOCKET;
}
