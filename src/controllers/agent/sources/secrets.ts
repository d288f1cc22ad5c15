import type { Assignment } from '../../../crd/assignment.ts';
import { sha256 } from '../../../crd/json.ts';
import type { Secrets } from '../../../crd/secret.ts';
import type { Context } from '../../../runtime/context.ts';
import type { Values } from '../../../secrets/source.ts';
import { variableProblem } from '../../../secrets/text.ts';
import type { Host } from '../../../systemd/host.ts';
import { pending, type StatusUpdate } from '../state/reasons.ts';
import type { UnitRecord } from '../state/records.ts';
import { Background } from './background.ts';

export interface SecretParts {
  readonly host: Host;
  readonly context: Context;
  readonly wake: (unitName: string) => void;
  /** The machine has a key to publish. */
  readonly onKey: () => void;
}

export interface Opened {
  readonly secrets: NonNullable<UnitRecord['secrets']>;
  /** Absent if the record's are kept because none were sent. */
  readonly values?: Values;
}

const UNSEALED = pending('WaitingForSecret', 'waits for the leader to seal its secrets for this machine');
const OPENING = pending('WaitingForSecret', 'its secrets are being opened');

/** Opens what the leader has sealed for this machine. */
export class SealedSecrets {
  readonly #parts: SecretParts;
  readonly #background: Background<Values>;
  /** The public half of the machine's key, once there is one. */
  recipient: string | undefined;

  constructor(parts: SecretParts) {
    this.#parts = parts;
    this.#background = new Background('agent-secrets', parts.context, parts.wake);
  }

  async load(create: boolean): Promise<void> {
    this.recipient = await this.#parts.host.keyring.recipient(create);
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#background.run(signal);
  }

  retain(isAssigned: (unitName: string) => boolean): void {
    this.#background.retain(isAssigned);
  }

  open({ spec }: Assignment, declared: Secrets, record: UnitRecord | undefined): Opened | StatusUpdate {
    const { host, onKey } = this.#parts;
    const { unitName, sealed, sealedTo, secretsVersion } = spec;
    const sameVersion = secretsVersion !== undefined && secretsVersion === record?.assignment.spec.secretsVersion;
    const kept = sameVersion && record.secrets ? { secrets: record.secrets } : undefined;
    if (this.recipient === undefined) {
      const made = this.#background.ask(unitName, 'a key', () =>
        this.load(true)
          .then(onKey)
          .then(() => new Map()),
      );
      return (
        kept ??
        (made && 'problem' in made ? pending('HostError', `cannot make the machine's key: ${made.problem}`) : UNSEALED)
      );
    }
    if (sealed === undefined || sealedTo !== this.recipient) return kept ?? UNSEALED;
    const answer = this.#background.ask(unitName, sha256(sealed), () => host.keyring.open(sealed));
    if (!answer) return kept?.secrets.sealed === sealed ? kept : OPENING;
    const problem = 'problem' in answer ? answer.problem : flawOf(answer.value, declared);
    if (problem !== undefined || 'problem' in answer)
      return kept ?? pending('BadSecrets', `cannot use its sealed secrets: ${problem}`);
    return { secrets: { sealed, digest: digestOf(answer.value, declared, host.machineID) }, values: answer.value };
  }
}

/** The leader has checked this too, but anybody who can write the store can seal values. */
function flawOf(values: Values, declared: Secrets): string | undefined {
  for (const [name, { env }] of Object.entries(declared)) {
    const value = values.get(name);
    const problem = !value?.length ? 'is missing' : env && variableProblem(value);
    if (problem) return `${name} ${problem}`;
  }
  return undefined;
}

/** It stays in the record, which only those can read who can read the values too. */
function digestOf(values: Values, declared: Secrets, salt: string): string {
  const encoded = Object.keys(declared)
    .sort()
    .map((name) => Buffer.from(values.get(name) ?? []).toString('base64'));
  return sha256(JSON.stringify([salt, encoded]));
}
