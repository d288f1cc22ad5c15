import { posix } from 'node:path';
import { CACHE } from '../../../artifacts/artifact-cache.ts';
import type { AssignmentSpec } from '../../../crd/assignment.ts';
import { isDropIn, targetOf } from '../../../crd/drop-in.ts';
import type { RevisionSpec } from '../../../crd/revision.ts';
import type { Values } from '../../../secrets/source.ts';
import type { Host } from '../../../systemd/host.ts';
import { isSlice, templateOf } from '../../../unit/name.ts';
import { isFree } from '../state/admission.ts';
import { isLaunched, nameOf, type Records, type UnitRecord } from '../state/records.ts';
import { BOOT_TARGET, tendBootTarget } from './boot-target.ts';
import type { HostFiles } from './host-files.ts';
import { ENABLING_LINK, type ManagedFile, managedFiles } from './layout.ts';
import { suppliedFiles } from './supplied.ts';

/** A change of one unit's files that systemd has yet to take in. */
export interface Written {
  /** To be saved once it has. */
  readonly record: UnitRecord;
  /** Whether a copy in systemd's memory would now be wrong. */
  readonly redefined: boolean;
  /** Whether other units gained or lost a dependency on it. */
  readonly relinked: boolean;
}

const MIB = 2 ** 20;
/** With less than this free under /run, systemd refuses a daemon-reload. */
const RELOAD_ROOM = 16 * MIB;

/** Makes a unit's files match its record. A crash at any point leaves a record that knows every file. */
export class Installer {
  readonly #host: Host;
  readonly #records: Records;
  readonly #hostFiles: HostFiles;

  constructor(host: Host, records: Records, hostFiles: HostFiles) {
    this.#hostFiles = hostFiles;
    this.#host = host;
    this.#records = records;
  }

  async hasDrifted(record: UnitRecord, signal: AbortSignal): Promise<boolean> {
    if (record.paths.length === 0 || record.trial) return false;
    if (await this.#hostFiles.hasDrifted(record, signal)) return true;
    if (isDropIn(nameOf(record))) return false;
    const wanted = managedFiles(record, this.#host);
    const values = await this.#valuesOf(record);
    for (const file of wanted) {
      const leftOut = file.type === 'link' && file.alias !== undefined && !record.paths.includes(file.path);
      if (!leftOut && !(await this.#isInPlace(file, values))) return true;
    }
    return record.paths.some((path) => !wanted.some((file) => file.path === path));
  }

  async install(record: UnitRecord, signal: AbortSignal): Promise<Written> {
    return this.#write(record, await this.#withoutTakenAliases(record, signal), signal);
  }

  /** Throws if these files could not take effect, so that no unit is stopped for them. */
  async checkRoom({ persistent }: AssignmentSpec, { files: delivered = {} }: RevisionSpec): Promise<void> {
    const { files, folders, user } = this.#host;
    const needs = new Map([[folders.runtimeUnits, user ? MIB : RELOAD_ROOM]]);
    if (persistent) needs.set(folders.persistentUnits, MIB).set(folders.state, MIB);
    if (Object.keys(delivered).length > 0) needs.set(folders.delivered, MIB);
    for (const [folder, bytes] of needs) {
      if ((await files.room(folder)) < bytes)
        throw new Error(`it runs on as it was: the change needs ${bytes / MIB} MiB free in ${folder}`);
    }
  }

  /** Only those files, which systemd does not read. */
  async writeEndpoints(record: UnitRecord): Promise<void> {
    for (const file of suppliedFiles(record, this.#host.folders)) {
      if (file.type === 'endpoints' && !(await this.#isInPlace(file, undefined)))
        await this.#put(file, undefined, this.#records.isDurable(record));
    }
  }

  uninstall(record: UnitRecord, signal: AbortSignal): Promise<Written> {
    return this.#write(record, [], signal);
  }

  /** Delivered files are on disk, so those of units that a reboot removed are still there. */
  async sweep(): Promise<void> {
    const { files, folders } = this.#host;
    const owned = new Set([...this.#records.names(), ...this.#records.unreadable].map(targetOf));
    for (const name of await files.list(folders.delivered)) {
      if (owned.has(name)) continue;
      if (templateOf(name) === name) await this.#linkTemplate(name, undefined);
      else await files.remove(`${folders.delivered}/${name}`);
    }
    for (const folder of [folders.artifacts, folders.endpoints]) {
      for (const name of await files.list(folder))
        if (name !== CACHE && !owned.has(name)) await files.remove(`${folder}/${name}`);
    }
  }

  async #write(record: UnitRecord, wanted: readonly ManagedFile[], signal: AbortSignal): Promise<Written> {
    const name = nameOf(record);
    const previous = this.#records.get(name);
    const paths = wanted.map(({ path }) => path);
    const obsolete = record.paths.filter((path) => !paths.includes(path));
    const underway = { ...record, paths: [...obsolete, ...paths], settled: false };
    await this.#records.save(underway);

    await (wanted.length > 0 ? this.#writeHostFiles(record, previous, signal) : this.#hostFiles.release(name, signal));
    const durable = this.#records.isDurable(underway);
    const changed = new Set<ManagedFile['type']>();
    const values = wanted.length > 0 ? await this.#valuesOf(record) : undefined;
    for (const file of wanted) {
      if (previous && (await this.#isInPlace(file, values))) continue;
      await this.#put(file, values, durable);
      changed.add(file.type);
    }
    for (const path of obsolete.toReversed()) await this.#remove(path, durable);

    if (underway.paths.some((path) => path.includes(`/${BOOT_TARGET}.wants/`))) await tendBootTarget(this.#host);

    const next = { ...record, paths, settled: true };
    const template = templateOf(name);
    if (template && template !== name && this.#delivers(underway)) await this.#linkTemplate(template, next);
    // A slice may be in use before it has a file.
    const redefined = previous ? changed.has('definition') || obsolete.length > 0 || !previous.settled : isSlice(name);
    const unlinked = obsolete.some((path) => ENABLING_LINK.test(path));
    return { record: next, redefined, relinked: changed.has('link') || unlinked };
  }

  async #writeHostFiles(record: UnitRecord, previous: UnitRecord | undefined, signal: AbortSignal): Promise<void> {
    await this.#hostFiles.sync(this.#hostFiles.setOf(record), signal).catch((error: unknown) => {
      // A file that cannot be repaired must not keep a unit from being stopped.
      const stops = previous?.run.launched && !isLaunched(record.assignment.spec);
      if (!stops) throw error;
    });
  }

  async #put(file: ManagedFile, values: Values | undefined, durable: boolean): Promise<void> {
    const { files, folders } = this.#host;
    const shared = file.type === 'artifact' || file.type === 'endpoints';
    const options = { durable, ...(shared && { sharedFrom: posix.dirname(folders.artifacts) }) };
    if ('target' in file) await files.link(file.path, file.target, options);
    else if ('text' in file) await files.write(file.path, file.text, { ...options, secret: file.type === 'data' });
    else if (values) await files.write(file.path, file.bytes(values), { durable, secret: true });
  }

  /** Undefined if the machine has lost the key. The files then stay as they are, until the leader seals anew. */
  async #valuesOf({ secrets }: UnitRecord): Promise<Values | undefined> {
    return secrets && this.#host.keyring.open(secrets.sealed).catch(() => undefined);
  }

  async #remove(path: string, durable: boolean): Promise<void> {
    const { files, folders } = this.#host;
    await files.remove(path, { durable });
    const folder = posix.dirname(path);
    if (folder !== folders.runtimeUnits && folder !== folders.persistentUnits) await files.removeIfEmpty(folder);
  }

  async #isInPlace(file: ManagedFile, values: Values | undefined): Promise<boolean> {
    const { files } = this.#host;
    if ('target' in file) return (await files.readLink(file.path)) === file.target;
    if ('text' in file) return files.holds(file.path, file.text);
    return !values || files.holds(file.path, file.bytes(values));
  }

  async #withoutTakenAliases(record: UnitRecord, signal: AbortSignal): Promise<ManagedFile[]> {
    const wanted = managedFiles(record, this.#host);
    const aliasOf = (file: ManagedFile): string[] => (file.type === 'link' && file.alias ? [file.alias] : []);
    const aliases = wanted.flatMap(aliasOf);
    if (aliases.length === 0) return wanted;
    const states = await this.#host.systemd.states(aliases, signal);
    const usable = (alias: string): boolean => {
      const state = states.get(alias);
      return (
        state !== undefined && (state.id === nameOf(record) || (isFree(alias, state) && !this.#records.get(alias)))
      );
    };
    return wanted.filter((file) => aliasOf(file).every(usable));
  }

  /** Points the template's name at the folder of the instance that was just written, or else of any other. */
  async #linkTemplate(template: string, latest: UnitRecord | undefined): Promise<void> {
    const { files, folders } = this.#host;
    const path = `${folders.delivered}/${template}`;
    if (this.#records.get(template)) return;
    const current = await files.readLink(path);
    const serves = (record: UnitRecord | undefined): boolean =>
      record?.settled === true && templateOf(nameOf(record)) === template && this.#delivers(record);
    const source = [latest, this.#records.get(current ?? '')].find(serves) ?? this.#records.all().find(serves);
    if (!source) await files.remove(path);
    else if (nameOf(source) !== current)
      await files.link(path, nameOf(source), { durable: this.#records.isDurable(source) });
  }

  #delivers({ paths }: UnitRecord): boolean {
    return paths.some((path) => path.startsWith(`${this.#host.folders.delivered}/`));
  }
}
