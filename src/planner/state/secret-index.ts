import { sameJson } from '../../crd/json.ts';
import { isVersionOf, type Secrets, secretsKey, secretsVersion } from '../../crd/secret.ts';

/** What the leader knows of a revision's secrets. With both fields, a source is down and its last values serve. */
export interface Resolution {
  readonly version?: string | undefined;
  readonly problem?: string | undefined;
}

/** Which secrets the plans need, and the versions that the leader has of them. The planner never sees a value. */
export class SecretIndex {
  /** For a preview, which reads no secret: each is taken to be there, and unchanged. */
  assumed = false;
  readonly #known = new Map<string, Resolution>();
  /** By Unit, what its last plan asked for. */
  readonly #asked = new Map<string, Map<string, Secrets>>();
  /** What the Units that are being planned anew had asked for. */
  readonly #formerly = new Map<string, string>();

  /** It notes the question, so that the answer brings the Unit back to the planner. */
  of(unit: string, declared: Secrets): Resolution {
    if (this.assumed) return { version: secretsVersion(declared, []) };
    const key = secretsKey(declared);
    this.#asked.set(unit, (this.#asked.get(unit) ?? new Map<string, Secrets>()).set(key, declared));
    return this.#known.get(key) ?? {};
  }

  /** The version for an Assignment that `holds` one. What it has is better than nothing. */
  versionFor(unit: string, declared: Secrets | undefined, holds: string | undefined): string | undefined {
    if (!declared) return undefined;
    const kept = isVersionOf(holds, declared) ? holds : undefined;
    const { version } = this.of(unit, declared);
    return this.assumed ? (kept ?? version) : (version ?? kept);
  }

  /** Call it before the Unit is planned anew. */
  forget(unit: string): void {
    if (!this.#formerly.has(unit)) this.#formerly.set(unit, this.#questionsOf(unit));
    this.#asked.delete(unit);
  }

  /** Whether the plans since the last call need other secrets than those before. */
  takeNews(): boolean {
    const news = [...this.#formerly].some(([unit, questions]) => questions !== this.#questionsOf(unit));
    this.#formerly.clear();
    return news;
  }

  /** Asks `resolve` about all that is needed. Returns the Units for which the answer is new. */
  refresh(resolve: (declared: Secrets) => Resolution): string[] {
    const before = new Map(this.#known);
    this.#known.clear();
    return [...this.#asked].flatMap(([unit, asked]) => {
      for (const [key, declared] of asked) if (!this.#known.has(key)) this.#known.set(key, resolve(declared));
      return [...asked.keys()].some((key) => !sameJson(this.#known.get(key), before.get(key) ?? {})) ? unit : [];
    });
  }

  #questionsOf(unit: string): string {
    return [...(this.#asked.get(unit)?.keys() ?? [])].join();
  }
}
