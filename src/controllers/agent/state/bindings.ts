import type { AssignmentSpec } from '../../../crd/assignment.ts';
import { type Binding, binding, bindingKey, bindingOf, compareBindings } from '../../../crd/binding.ts';
import { messageOf } from '../../../crd/errors.ts';
import { tryParseJson } from '../../../crd/json.ts';
import type { Logger } from '../../../runtime/context.ts';
import type { Host } from '../../../systemd/host.ts';
import type { Run } from './run.ts';
import type { Vitals } from './vitals.ts';

/** The `wait` instances that have data on this host. They are on its disk, where a loss of the store cannot reach. */
export class HostBindings {
  readonly #host: Host;
  readonly #log: Logger;
  readonly #notes = new Map<string, Binding>();
  /** Noted ahead of a first start, which an unmet Condition may yet send elsewhere. */
  readonly #tentative = new Set<string>();

  constructor(host: Host, log: Logger) {
    this.#host = host;
    this.#log = log;
  }

  async load(): Promise<void> {
    const { files, machineID } = this.#host;
    for (const name of await files.list(this.#folder)) {
      const note = binding.safeParse(tryParseJson(await files.read(`${this.#folder}/${name}`))).data;
      // A disk image carries the notes of the host that it was made from.
      if (note?.instance === name && note.machineID === machineID) this.#notes.set(name, note);
    }
  }

  all(): Binding[] {
    return [...this.#notes.values()].filter(({ instance }) => !this.#tentative.has(instance)).sort(compareBindings);
  }

  has(wanted: Binding | undefined): boolean {
    if (!wanted || this.#tentative.has(wanted.instance)) return false;
    const note = this.#notes.get(wanted.instance);
    return note !== undefined && bindingKey(note) === bindingKey(wanted);
  }

  /** Call it before a unit's record is saved, and so before the unit can start. */
  async follow(spec: AssignmentSpec, run: Run, vitals: Vitals | undefined): Promise<void> {
    const wanted = bindingOf(spec);
    if (wanted?.machineID !== this.#host.machineID) return;
    const { instance } = wanted;
    const known = this.#notes.get(instance);
    const ending = run.ending?.kind;
    const hasRun = vitals?.untried === false || (ending !== undefined && !['Skipped', 'NotStarted'].includes(ending));
    if (hasRun) this.#tentative.delete(instance);
    else if (ending === 'Skipped' && (!known || this.#tentative.has(instance))) return this.remove(instance);
    else if (!known) this.#tentative.add(instance);
    if (known && known.since >= wanted.since) return;
    this.#notes.set(instance, wanted);
    const text = `${JSON.stringify(wanted)}\n`;
    await this.#change(this.#host.files.write(`${this.#folder}/${instance}`, text, { secret: true, durable: true }));
  }

  /** Its record is gone, and nobody will learn any more whether it ran. */
  confirm(instance: string): void {
    this.#tentative.delete(instance);
  }

  async remove(instance: string): Promise<void> {
    this.#tentative.delete(instance);
    if (this.#notes.delete(instance))
      await this.#change(this.#host.files.remove(`${this.#folder}/${instance}`, { durable: true }));
  }

  get #folder(): string {
    return `${this.#host.folders.state}/bindings`;
  }

  /** The store has the binding too, so a full disk is no reason to keep a unit down. */
  #change(change: Promise<void>): Promise<void> {
    return change.catch((error: unknown) => this.#log.warn({ error: messageOf(error) }, 'cannot note a binding'));
  }
}
