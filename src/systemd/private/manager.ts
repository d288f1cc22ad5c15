import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Targets that system units often name. Here they are reached at once. */
const EMPTY_TARGETS = ['sockets', 'timers', 'paths', 'sysinit', 'multi-user', 'network', 'network-online'];

/** The files of one private `systemd --user`. It sees no unit of this computer's or its user's. */
export class PrivateManager {
  readonly home: string;
  /** A program that is `systemctl` for this manager. */
  readonly systemctl: string;
  /** Holds `UNIT.log` for each service whose output is captured. */
  readonly logDir: string;
  readonly #runtimeDir: string;

  constructor(home: string) {
    this.home = home;
    this.systemctl = join(home, 'systemctl');
    this.#runtimeDir = join(home, 'run');
    this.logDir = join(home, 'log');
  }

  /** Writes the units that it needs to boot, serve its bus, run `service` and shut down. */
  prepare(bus: string, service: { readonly name: string; readonly command: readonly string[] }): void {
    for (const folder of [this.#runtimeDir, this.logDir]) mkdirSync(folder, { recursive: true, mode: 0o700 });
    // With XDG_RUNTIME_DIR alone, systemctl would turn to the desktop's own manager once this one has gone.
    const only = `XDG_RUNTIME_DIR='${this.#runtimeDir}' DBUS_SESSION_BUS_ADDRESS='unix:path=${this.#runtimeDir}/bus'`;
    writeFileSync(this.systemctl, `#!/bin/sh\n${only} exec systemctl --user "$@"\n`, { mode: 0o700 });
    const early = '[Unit]\nDefaultDependencies=no\n';
    const units = {
      ...Object.fromEntries(EMPTY_TARGETS.map((name) => [`${name}.target`, '[Unit]\n'])),
      'basic.target': '[Unit]\nWants=dbus.socket\nAfter=dbus.socket\n',
      'default.target': `[Unit]\nWants=basic.target multi-user.target ${service.name}\n`,
      'shutdown.target': early,
      'exit.target': `${early}Requires=systemd-exit.service\nAfter=systemd-exit.service\nAllowIsolate=yes\n`,
      'systemd-exit.service': [
        `${early}Requires=shutdown.target\nAfter=shutdown.target\nSuccessAction=exit-force`,
        '[Service]\nSlice=-.slice\n',
      ].join('\n'),
      'dbus.socket': '[Socket]\nListenStream=%t/bus\n',
      'dbus.service': `[Unit]\nRequires=dbus.socket\n[Service]\nExecStart=${bus}\n`,
      [service.name]: [
        '[Unit]\nRequires=dbus.service\nAfter=dbus.service',
        `[Service]\nExecStart=${service.command.map(quoteArgument).join(' ')}\nRestart=on-failure\nRestartSec=1\n`,
      ].join('\n'),
    };
    for (const [name, text] of Object.entries(units)) this.#write(name, text);
    this.captureOutput(service.name, true);
  }

  /** Whether a service's output goes to its file in `logDir`, from its next load on. There may be no journal. */
  captureOutput(unitName: string, capture: boolean): void {
    const dropIn = `${unitName}.d/output.conf`;
    if (capture) this.#write(dropIn, '[Service]\nStandardOutput=append:%h/log/%n.log\n');
    else rmSync(join(this.home, 'base', dropIn), { force: true });
  }

  output(unitName: string): string {
    return readIfPresent(join(this.logDir, `${unitName}.log`));
  }

  get isListening(): boolean {
    return existsSync(join(this.#runtimeDir, 'bus'));
  }

  /** What it said, if it has exited. */
  get lastWords(): string | undefined {
    const status = readIfPresent(join(this.home, 'exited'));
    return status ? readIfPresent(join(this.home, 'manager.log')) || `systemd exited with status ${status}` : undefined;
  }

  #write(name: string, text: string): void {
    const path = join(this.home, 'base', name);
    // systemd takes a rewritten file for a changed one.
    if (readIfPresent(path) === text.trim()) return;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
}

function readIfPresent(path: string): string {
  return existsSync(path) ? readFileSync(path, 'utf8').trim() : '';
}

function quoteArgument(word: string): string {
  return JSON.stringify(word.replace(/[%$]/g, '$&$&'));
}
