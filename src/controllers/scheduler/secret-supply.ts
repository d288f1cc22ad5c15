import type { AssignmentSpec } from '../../crd/assignment.ts';
import type { Secrets } from '../../crd/secret.ts';
import type { ClusterState } from '../../planner/state/cluster-state.ts';
import type { Context } from '../../runtime/context.ts';
import { SecretResolver } from '../../secrets/resolver.ts';
import type { Seal, SecretSources } from '../../secrets/source.ts';
import { StoreError } from '../../store/store.ts';

export interface SecretAccess {
  readonly sources: SecretSources;
  readonly seal: Seal;
}

/** Stands between the planner, which deals in versions, and the values, which leave here only sealed. */
export class SecretSupply {
  readonly #state: ClusterState;
  readonly #resolver: SecretResolver;
  readonly #seal: Seal;
  #stale = false;

  constructor({ sources, seal }: SecretAccess, state: ClusterState, context: Context, onChange: () => void) {
    this.#state = state;
    this.#seal = seal;
    this.#resolver = new SecretResolver(sources, context, () => {
      this.#stale = true;
      onChange();
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#resolver.run(signal);
  }

  /** Call it after each round, which may have asked for other secrets. */
  invalidate(): void {
    this.#stale ||= this.#state.secrets.takeNews();
  }

  /** Tells the planner what has been read. */
  flush(): void {
    if (!this.#stale) return;
    this.#stale = false;
    const changed = this.#resolver.retaining(() =>
      this.#state.secrets.refresh((declared) => {
        const { version, problem } = this.#resolver.resolve(declared);
        return { version, problem };
      }),
    );
    for (const unit of changed) this.#state.touch(unit);
  }

  /** The spec with its values, if the plan has left them to be sealed. */
  async sealed(spec: AssignmentSpec, declared: Secrets | undefined): Promise<AssignmentSpec> {
    if (spec.sealedTo === undefined || spec.sealed !== undefined || !declared) return spec;
    const { version, values } = this.#resolver.resolve(declared);
    if (!values || version !== spec.secretsVersion)
      throw new StoreError('Conflict', 'a secret has changed since the plan');
    return { ...spec, sealed: await this.#seal(spec.sealedTo, values) };
  }
}
