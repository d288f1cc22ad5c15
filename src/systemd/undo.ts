import { RESERVED_PREFIX } from '../unit/compile.ts';
import { type Host, type Undo, type UndoOrder, type UndoState, usualTarget } from './host.ts';
import { installScript, SCRIPT_NAME, stage } from './owned-files.ts';
import { Refusal } from './systemd.ts';

const UNIT = `${RESERVED_PREFIX}undo.service`;

/** The order is a file, and its name is the state. A rename decides between the script and an agent that disarms it. */
const STATES = ['armed', 'fired', 'done'] as const;

/** The time to wait is in /run, so after a boot there is none. */
const SCRIPT = `# Written by flotilla.
set -eu
manager=$1 seconds=0
if [ -e undo/armed ]; then
  [ ! -e "$2" ] || read -r seconds <"$2"
  sleep "$seconds"
  mv undo/armed undo/fired || :
fi
[ -e undo/fired ] || exit 0
read -r job unit <undo/fired
echo "undoing a change to $unit"
/bin/sh ${SCRIPT_NAME} restore "$PWD/undo/set" >&2
systemctl "$manager" daemon-reload
if [ "$job" != none ]; then
  systemctl "$manager" reset-failed -- "$unit" || :
  # In the middle of a boot it may be yet to start, with all that it needs.
  systemctl "$manager" --no-block start -- "$unit" || :
  [ "$job" = start ] || systemctl "$manager" --no-block --job-mode=ignore-requirements "$job" -- "$unit" || :
fi
mv undo/fired undo/done
sync undo
`;

type Parts = Pick<Host, 'systemd' | 'files' | 'folders' | 'user'>;

/** A unit on disk that sleeps, and then runs the script. It exists only during a trial. */
export class HostUndo implements Undo {
  readonly #parts: Parts;
  readonly #ledger: string;

  constructor(parts: Parts, ledger: string) {
    this.#parts = parts;
    this.#ledger = ledger;
  }

  /** In the order of the renames, so that none is missed. */
  async state(): Promise<UndoState> {
    for (const state of STATES) if ((await this.#parts.files.read(this.#at(state))) !== undefined) return state;
    return 'none';
  }

  async arm({ set, unit, job, afterSeconds }: UndoOrder, signal: AbortSignal): Promise<void> {
    const { files, systemd } = this.#parts;
    const { definition, link, delay } = this.#paths;
    const lasting = { durable: true };
    await installScript(files, this.#ledger);
    await stage(files, this.#at('set'), set, lasting);
    await files.write(this.#at('undo.sh'), SCRIPT, lasting);
    await files.write(definition, this.#definition, lasting);
    await files.link(link, `../${UNIT}`, lasting);
    await files.write(delay, `${afterSeconds}\n`);
    await files.write(this.#at('armed'), `${job === 'reload' ? 'reload-or-restart' : job} ${unit}\n`, lasting);
    await systemd.enqueue('restart', UNIT, signal, 'alone');
  }

  async fire(signal: AbortSignal): Promise<void> {
    const { files, systemd } = this.#parts;
    const order = await files.read(this.#at('armed'));
    if (order === undefined) return;
    await files.write(this.#at('fired'), order, { durable: true });
    await files.remove(this.#at('armed'), { durable: true });
    await systemd.enqueue('restart', UNIT, signal, 'alone');
  }

  async disarm(): Promise<boolean> {
    await this.#parts.files.remove(this.#at('armed'), { durable: true });
    return (await this.state()) === 'none';
  }

  async clear(signal: AbortSignal): Promise<void> {
    const { files, systemd } = this.#parts;
    const { definition, link, wants, delay } = this.#paths;
    if ((await files.list(`${this.#ledger}/undo`)).length === 0) return;
    await systemd.enqueue('stop', UNIT, signal, 'alone').catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
    });
    for (const path of [link, definition, delay, `${this.#ledger}/undo`]) await files.remove(path, { durable: true });
    await files.removeIfEmpty(wants);
  }

  #at(name: string): string {
    return `${this.#ledger}/undo/${name}`;
  }

  get #paths(): Record<'definition' | 'wants' | 'link' | 'delay', string> {
    const { folders, user } = this.#parts;
    const wants = `${folders.persistentUnits}/${usualTarget({ user })}.wants`;
    const definition = `${folders.persistentUnits}/${UNIT}`;
    return { definition, wants, link: `${wants}/${UNIT}`, delay: `${folders.runtime}/undo-seconds` };
  }

  /** It waits for no unit but its disk, since any may be the one that is broken. */
  get #definition(): string {
    const literal = (path: string): string => path.replaceAll('%', '%%');
    return `# Written by flotilla.
[Unit]
Description=Flotilla's undo of a drop-in on trial
DefaultDependencies=no
IgnoreOnIsolate=yes
StartLimitIntervalSec=0
After=systemd-remount-fs.service

[Service]
WorkingDirectory=${literal(this.#ledger)}
ExecStart=/bin/sh undo/undo.sh ${this.#parts.user ? '--user' : '--system'} "${literal(this.#paths.delay)}"
Restart=on-failure
RestartSec=2
`;
  }
}
