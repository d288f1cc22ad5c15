import { messageOf } from '../../../crd/errors.ts';
import { sha256 } from '../../../crd/json.ts';
import { declaredName, systemdName } from '../../../crd/quadlet.ts';
import type { Context } from '../../../runtime/context.ts';
import { runTogether, sleep } from '../../../runtime/wait.ts';
import type { Generated, Host } from '../../../systemd/host.ts';
import { fileBehind, generatorInput, podmanName, referencedFiles } from '../../../unit/quadlet.ts';
import { type ParsedWorkload, parseWorkload } from '../../../unit/workload.ts';
import { failed, pending, type StatusUpdate } from '../state/reasons.ts';
import { nameOf, type Records } from '../state/records.ts';
import { Background } from './background.ts';

export interface QuadletParts {
  readonly host: Host;
  readonly context: Context;
  readonly records: Records;
  readonly wake: (unitName: string) => void;
  /** Podman has come or gone. */
  readonly onPodman: () => void;
}

const LOOK_MS = 60_000;
const GENERATING = pending('Generating', 'Podman is making its service');

/** Has the host's Podman make a service of each Quadlet file. */
export class Quadlets {
  readonly #parts: QuadletParts;
  readonly #background: Background<Generated>;
  hasPodman = false;

  constructor(parts: QuadletParts) {
    this.#parts = parts;
    this.#background = new Background('agent-quadlets', parts.context, parts.wake);
  }

  run(signal: AbortSignal): Promise<void> {
    return runTogether(signal, [(each) => this.#background.run(each), (each) => this.#keepLooking(each)]);
  }

  retain(isAssigned: (unitName: string) => boolean): void {
    this.#background.retain(isAssigned);
  }

  /** The text of the service, or why there is none yet. */
  serviceOf(unitName: string, workload: ParsedWorkload): string | StatusUpdate {
    const { host, records } = this.#parts;
    const name = declaredName(workload.revision.unitName, workload.revision.quadlet);
    const refusal = this.#renameRefusal(unitName, name, workload);
    if (refusal) return refusal;
    // The generator reads the files that this one names. A map's iterator also visits what is added on the way.
    const needed = new Map([[name, workload]]);
    for (const { entries } of needed.values()) {
      for (const { file } of referencedFiles(entries).filter((each) => !needed.has(each.file))) {
        const { revision } = records.get(systemdName(file)) ?? {};
        if (!revision?.quadlet) return pending('WaitingForLoad', `waits for ${file} to be on this machine`);
        needed.set(file, parseWorkload(revision));
      }
    }
    const inputs = new Map(
      [...needed].map(([file, { revision, entries }]) => [file, generatorInput(revision, entries)]),
    );
    const key = sha256(JSON.stringify([...inputs]));
    const answer = this.#background.ask(unitName, key, (signal) => host.podman.generate(name, inputs, signal));
    if (!answer) return GENERATING;
    if ('problem' in answer) return pending('HostError', answer.problem);
    return 'text' in answer.value
      ? answer.value.text
      : failed('BadQuadlet', `Podman rejects it: ${answer.value.problem}`);
  }

  /** The services that name this file would go on with the old name, and switch at some later edit of their own. */
  #renameRefusal(unitName: string, file: string, { revision, entries }: ParsedWorkload): StatusUpdate | undefined {
    const { records } = this.#parts;
    const installed = records.get(unitName)?.revision;
    if (!installed || !revision.quadlet) return undefined;
    const { key, value } = podmanName(revision.quadlet, entries);
    if (value === podmanName(revision.quadlet, parseWorkload(installed).entries).value) return undefined;
    const user = records.all().find((each) => fileBehind(unitName, parseWorkload(each.revision).entries));
    const advice = 'give the new name a file of its own';
    return user && failed('BadQuadlet', `${key}= cannot change while ${nameOf(user)} uses ${file}; ${advice}`);
  }

  async #keepLooking(signal: AbortSignal): Promise<void> {
    const { host, context, onPodman } = this.#parts;
    for (;;) {
      const found = await host.podman.isInstalled(signal).catch((error: unknown) => {
        context.log.debug({ error: messageOf(error) }, 'cannot look for Podman');
        return this.hasPodman;
      });
      if (found !== this.hasPodman) {
        this.hasPodman = found;
        onPodman();
      }
      await sleep(context.clock, LOOK_MS, signal);
    }
  }
}
