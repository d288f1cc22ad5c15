import { posix } from 'node:path';
import type { Host } from '../../systemd/host.ts';
import { templateOf } from '../../unit/name.ts';
import { isFree } from './admission.ts';
import { type Artifact, artifactsOf } from './artifacts.ts';
import { nameOf, type Records, type UnitRecord } from './records.ts';

/** A change of one unit's files that systemd has yet to take in. */
export interface Written {
  /** To be saved once it has. */
  readonly record: UnitRecord;
  /** Whether a copy in systemd's memory would now be wrong. */
  readonly redefined: boolean;
  /** Whether other units gained or lost a dependency on it. */
  readonly relinked: boolean;
}

/** Makes a unit's files match its record. A crash at any point leaves a record that knows every file. */
export class Installer {
  readonly #host: Host;
  readonly #records: Records;

  constructor(host: Host, records: Records) {
    this.#host = host;
    this.#records = records;
  }

  async hasDrifted(record: UnitRecord): Promise<boolean> {
    for (const artifact of artifactsOf(record, this.#host)) {
      if (record.paths.includes(artifact.path) && !(await this.#isInPlace(artifact))) return true;
    }
    return false;
  }

  async install(record: UnitRecord, signal: AbortSignal): Promise<Written> {
    return this.#write(record, await this.#withoutTakenAliases(record, signal));
  }

  uninstall(record: UnitRecord): Promise<Written> {
    return this.#write(record, []);
  }

  /** Delivered files are on disk, so those of units that a reboot removed are still there. */
  async sweep(): Promise<void> {
    const { files, folders } = this.#host;
    const owned = new Set([...this.#records.names(), ...this.#records.unreadable]);
    for (const name of await files.list(folders.delivered)) {
      if (templateOf(name) === name) await this.#linkTemplate(name, undefined);
      else if (!owned.has(name)) await files.remove(`${folders.delivered}/${name}`);
    }
  }

  async #write(record: UnitRecord, artifacts: readonly Artifact[]): Promise<Written> {
    const { files } = this.#host;
    const name = nameOf(record);
    const previous = this.#records.get(name);
    const paths = artifacts.map(({ path }) => path);
    const obsolete = record.paths.filter((path) => !paths.includes(path));
    const underway = { ...record, paths: [...obsolete, ...paths], settled: false };
    await this.#records.save(underway);

    const durable = this.#records.isDurable(underway);
    const changed = new Set<Artifact['type']>();
    for (const artifact of artifacts) {
      if (previous && (await this.#isInPlace(artifact))) continue;
      if (artifact.type === 'link') await files.link(artifact.path, artifact.target, { durable });
      else await files.write(artifact.path, artifact.text, { durable, secret: artifact.type === 'data' });
      changed.add(artifact.type);
    }
    for (const path of obsolete.toReversed()) await this.#remove(path, durable);

    const next = { ...record, paths, settled: true };
    const template = templateOf(name);
    if (template && this.#delivers(underway)) await this.#linkTemplate(template, next);
    const redefined = previous !== undefined && (changed.has('definition') || obsolete.length > 0 || !previous.settled);
    const unlinked = obsolete.some((path) => /\.(wants|requires|upholds)$/.test(posix.dirname(path)));
    return { record: next, redefined, relinked: changed.has('link') || unlinked };
  }

  async #remove(path: string, durable: boolean): Promise<void> {
    const { files, folders } = this.#host;
    await files.remove(path, { durable });
    const folder = posix.dirname(path);
    if (folder !== folders.runtimeUnits && folder !== folders.persistentUnits) await files.removeIfEmpty(folder);
  }

  async #isInPlace(artifact: Artifact): Promise<boolean> {
    const { files } = this.#host;
    if (artifact.type === 'link') return (await files.readLink(artifact.path)) === artifact.target;
    const found = await files.read(artifact.path);
    // Half of a surrogate pair does not survive encoding.
    return found === artifact.text || found === Buffer.from(artifact.text).toString();
  }

  async #withoutTakenAliases(record: UnitRecord, signal: AbortSignal): Promise<Artifact[]> {
    const artifacts = artifactsOf(record, this.#host);
    const aliasOf = (artifact: Artifact): string[] =>
      artifact.type === 'link' && artifact.alias ? [artifact.alias] : [];
    const aliases = artifacts.flatMap(aliasOf);
    if (aliases.length === 0) return artifacts;
    const states = await this.#host.systemd.states(aliases, signal);
    const usable = (alias: string): boolean => {
      const state = states.get(alias);
      return (
        state !== undefined && (state.id === nameOf(record) || (isFree(alias, state) && !this.#records.get(alias)))
      );
    };
    return artifacts.filter((artifact) => aliasOf(artifact).every(usable));
  }

  /** Points the template's name at the folder of the instance that was just written, or else of any other. */
  async #linkTemplate(template: string, latest: UnitRecord | undefined): Promise<void> {
    const { files, folders } = this.#host;
    const path = `${folders.delivered}/${template}`;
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
