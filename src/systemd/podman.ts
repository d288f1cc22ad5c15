/** The host's own Quadlet generator, run on files that lie outside its usual folders. */
import { systemdName } from '../crd/quadlet.ts';
import type { Generated, Podman } from './host.ts';
import { outputOf, type Shell } from './host-output.ts';

const TIMEOUT_MS = 30_000;

/** Where systemd looks for generators, in its order, and then where Podman keeps the program itself. */
const GENERATORS = [
  ...['/run', '/etc', '/usr/local/lib', '/usr/lib', '/lib'].map(
    (base) => `${base}/systemd/system-generators/podman-system-generator`,
  ),
  ...['/usr/local/libexec', '/usr/libexec', '/usr/lib'].map((base) => `${base}/podman/quadlet`),
];
const FIND = 'for each; do if [ -x "$each" ]; then echo "$each"; break; fi; done';

export class HostPodman implements Podman {
  readonly #shell: Shell;
  readonly #user: boolean;

  constructor(shell: Shell, user: boolean) {
    this.#shell = shell;
    this.#user = user;
  }

  async isInstalled(signal: AbortSignal): Promise<boolean> {
    return (await this.#find(signal)) !== '';
  }

  async generate(name: string, inputs: ReadonlyMap<string, string>, signal: AbortSignal): Promise<Generated> {
    const { files, scratch } = this.#shell;
    const generator = await this.#find(signal);
    if (!generator) throw new Error("this host has no Podman with Quadlet's generator");
    const folder = `${scratch}/quadlet`;
    await files.remove(folder);
    try {
      for (const [file, text] of inputs) await files.write(`${folder}/in/${file}`, text, { secret: true });
      const command = [generator, '-no-kmsg-log', ...(this.#user ? ['-user'] : []), `${folder}/out`];
      const environment = { Environment: ['as', [`QUADLET_UNIT_DIRS=${folder}/in`]] } as const;
      const { exit, result, output } = await outputOf(this.#shell, command, TIMEOUT_MS, environment, signal);
      const text = await files.read(`${folder}/out/${systemdName(name)}`);
      // That folder is about to go. systemd would watch the source in it, and what lay beside that are the Unit's files.
      if (text !== undefined)
        return { text: text.replace(/^SourcePath=.*\n/m, '').replaceAll(`${folder}/in`, '%S/flotilla/files/%n') };
      if (!exit || exit.killed || exit.status > 1) throw new Error(`cannot run ${generator}: ${result}`);
      return { problem: complaintsIn(output.replaceAll(`${folder}/in/`, '')) };
    } finally {
      await files.remove(folder);
    }
  }

  async #find(signal: AbortSignal): Promise<string> {
    return (
      await outputOf(this.#shell, ['/bin/sh', '-c', FIND, 'sh', ...GENERATORS], TIMEOUT_MS, {}, signal)
    ).output.trim();
  }
}

function complaintsIn(output: string): string {
  const lines = output.split('\n').map((line) => line.replace(/^quadlet-generator\[\d+\]: /, '').trim());
  const complaints = lines.filter((line) => line !== '' && line !== 'processing encountered some errors');
  return complaints.join('; ').slice(0, 500) || 'it made no service';
}
