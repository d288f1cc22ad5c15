import type { Download } from '../../../artifacts/artifact-cache.ts';
import { type Artifact, cacheNames } from '../../../crd/artifact.ts';
import { type Assignment, type AssignmentStatus, isRetired } from '../../../crd/assignment.ts';
import { hasReason } from '../../../crd/reasons.ts';
import type { Context } from '../../../runtime/context.ts';
import { runTogether } from '../../../runtime/wait.ts';
import type { Values } from '../../../secrets/source.ts';
import { textOf } from '../../../secrets/text.ts';
import type { FilesVerdict, Host } from '../../../systemd/host.ts';
import { type ParsedWorkload, parseWorkload } from '../../../unit/workload.ts';
import { listsFor } from '../state/endpoints.ts';
import { ownedFiles } from '../state/owned-files.ts';
import { failed, pending, refused, type StatusUpdate } from '../state/reasons.ts';
import type { Records, Supply, UnitRecord } from '../state/records.ts';
import type { Assignments } from './assignments.ts';
import { Background } from './background.ts';
import { Downloads } from './downloads.ts';
import { Quadlets } from './quadlets.ts';
import type { Revisions } from './revisions.ts';
import { SealedSecrets } from './secrets.ts';

export interface SupplyParts {
  readonly host: Host;
  readonly context: Context;
  readonly records: Records;
  readonly assignments: Assignments;
  readonly revisions: Revisions;
  readonly wake: (unitName: string) => void;
  /** Whether the Assignments are all that this machine is to run. */
  readonly isSure: () => boolean;
  /** The machine has something new to report. */
  readonly onReport: () => void;
}

const CHECKING = pending('CheckingFiles', 'the paths of its files are being checked');
const NO_ENDPOINTS = pending('WaitingForEndpoints', 'waits for the leader to send its endpoints');

/** All that a revision needs before it may be installed. It is gathered in the background, while the old one runs. */
export class Supplies {
  readonly secrets: SealedSecrets;
  readonly quadlets: Quadlets;
  readonly #parts: SupplyParts;
  readonly #downloads: Downloads;
  readonly #paths: Background<FilesVerdict>;
  readonly #isAssigned = (unitName: string): boolean =>
    this.#parts.assignments.of(unitName).some((each) => !isRetired(each));

  constructor(parts: SupplyParts) {
    this.#parts = parts;
    this.secrets = new SealedSecrets({ ...parts, onKey: parts.onReport });
    this.quadlets = new Quadlets({ ...parts, onPodman: parts.onReport });
    this.#paths = new Background('agent-host-files', parts.context, parts.wake, (verdict) => 'refusal' in verdict);
    this.#downloads = new Downloads({ ...parts, inUse: () => this.#artifactsInUse(), isAssigned: this.#isAssigned });
  }

  async load(): Promise<void> {
    await this.secrets.load(false);
    await this.#downloads.load();
  }

  run(signal: AbortSignal): Promise<void> {
    return runTogether(
      signal,
      [this.secrets, this.quadlets, this.#downloads, this.#paths].map((part) => part.run.bind(part)),
    );
  }

  /** Drops what no Assignment needs. */
  retain(): void {
    for (const part of [this.secrets, this.quadlets, this.#paths]) part.retain(this.#isAssigned);
  }

  /** What the record of this revision must hold, or what it waits for. */
  of(
    assignment: Assignment,
    workload: ParsedWorkload,
    record: UnitRecord | undefined,
  ): Omit<Supply, 'ports'> | StatusUpdate {
    const { revision, revisionName } = workload;
    const opened = revision.secrets && this.secrets.open(assignment, revision.secrets, record);
    if (opened && 'outcome' in opened) return opened;
    const installed = record !== undefined && parseWorkload(record.revision).revisionName === revisionName;
    // What is installed has had its artifacts. If they have been deleted since, that holds up no stop or restart.
    const missing = this.#fetchMissing(assignment, workload, opened?.values);
    if (missing && !installed) return missing;
    const obstacle = installed ? undefined : this.#checkPaths(assignment, workload, record);
    if (obstacle) return obstacle;
    const generated = installed
      ? record.generated
      : revision.quadlet && this.quadlets.serviceOf(assignment.spec.unitName, workload);
    if (typeof generated === 'object') return generated;
    const endpoints = listsFor(revision, assignment, record);
    if (revision.endpoints && !endpoints) return NO_ENDPOINTS;
    return { secrets: opened?.secrets, endpoints, generated };
  }

  /** Fetches again what has been deleted from the cache under a unit that is installed. */
  replenish(assignment: Assignment, record: UnitRecord): void {
    const { artifacts = {} } = record.revision;
    if (Object.values(artifacts).some((each) => !this.#downloads.has(each)))
      this.of(assignment, parseWorkload(record.revision), record);
  }

  /** Nothing is stopped for a revision whose host files cannot be written. */
  #checkPaths(
    { metadata, spec }: Assignment,
    { revision, revisionName }: ParsedWorkload,
    record: UnitRecord | undefined,
  ): StatusUpdate | undefined {
    const { hostFiles, folders } = this.#parts.host;
    const set = { owner: spec.unitName, store: '', files: ownedFiles(revision, folders) };
    if (set.files.length === 0) return undefined;
    const key = [metadata.uid, revisionName].join();
    const answer = this.#paths.ask(spec.unitName, key, (signal) => hostFiles.check(set, signal));
    if (!answer) return CHECKING;
    if ('problem' in answer) return pending('HostError', answer.problem);
    // Another machine may suit a newcomer.
    return 'refusal' in answer.value
      ? (record || spec.global ? failed : refused)('BadHostFile', answer.value.refusal)
      : undefined;
  }

  #fetchMissing(
    assignment: Assignment,
    { revision }: ParsedWorkload,
    values: Values | undefined,
  ): StatusUpdate | undefined {
    const downloads = new Map<string, Download>();
    for (const [name, artifact] of Object.entries(revision.artifacts ?? {})) {
      if (this.#downloads.has(artifact)) continue;
      const download = downloadOf(name, artifact, values);
      if ('outcome' in download) return download;
      downloads.set(name, download);
    }
    return this.#downloads.need(assignment, downloads);
  }

  #artifactsInUse(): Set<string> | undefined {
    const { records, assignments, revisions, isSure } = this.#parts;
    if (!isSure() || records.unreadable.size > 0) return undefined;
    const names = records
      .all()
      .flatMap(({ revision, assignment }) => [
        ...cacheNames(revision.artifacts),
        ...(assignment.spec.keepArtifacts ?? []),
      ]);
    for (const assignment of assignments.all().filter((each) => !isRetired(each))) {
      const workload = revisions.workload(assignment);
      if (!('outcome' in workload)) names.push(...cacheNames(workload.revision.artifacts));
      else if (workload.outcome === 'Pending') return undefined;
      names.push(...(assignment.spec.keepArtifacts ?? []));
    }
    return new Set(names);
  }
}

function downloadOf(
  name: string,
  { headers = [], ...artifact }: Artifact,
  values: Values | undefined,
): Download | StatusUpdate {
  const sent: Record<string, string> = {};
  for (const { name: header, value, secret } of headers) {
    const bytes = secret === undefined ? undefined : values?.get(secret);
    if (secret !== undefined && !bytes)
      return pending('WaitingForSecret', `the artifact ${name} waits for the secret ${secret}`);
    const text = [value?.trim(), bytes && textOf(bytes)].filter(Boolean).join(' ');
    if (!/^[ -~]*$/.test(text))
      return failed(
        'BadArtifact',
        `the artifact ${name}: the secret ${secret} is not one line of ASCII, as a header must be`,
      );
    sent[header] = text;
  }
  return { ...artifact, headers: sent };
}

/** Whether a unit that is not on the host yet only waits for supplies, and nothing is known to be wrong with them. */
export function isBeingSupplied({ spec }: Assignment, status: AssignmentStatus): boolean {
  const sealing = hasReason(status, 'WaitingForSecret') && spec.secretsVersion !== undefined;
  return sealing || hasReason(status, 'Downloading', 'CheckingFiles', 'Generating', 'WaitingForEndpoints');
}
