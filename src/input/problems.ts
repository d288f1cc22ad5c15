import type { ConfigMapManifest } from '../crd/config-map.ts';
import { hanging, LinesError } from '../crd/errors.ts';
import { oneLine } from '../crd/printable.ts';
import { INPUT_LIMITS } from './limits.ts';

export interface Origin {
  readonly file: string;
  readonly line?: number | undefined;
}

export interface Problem extends Origin {
  readonly message: string;
}

export function formatOrigin({ file, line }: Origin): string {
  return line === undefined ? file : `${file}:${line}`;
}

function formatProblem(problem: Problem): string {
  return oneLine(`${formatOrigin(problem)}: ${problem.message}`);
}

/** Everything that is wrong with an input. */
export class InputError extends LinesError {
  readonly problems: readonly Problem[];

  constructor(problems: readonly Problem[]) {
    const count = `${problems.length >= INPUT_LIMITS.problems ? 'the first ' : ''}${problems.length} problems:`;
    const lines = problems.map(formatProblem);
    super(lines.length === 1 ? lines : hanging([count, ...lines]));
    this.problems = problems;
  }
}

/** Ends the reading of one file. */
export class Unreadable extends Error {
  readonly line: number | undefined;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
  }
}

export type Warn = (warning: string) => void;

export interface Listeners {
  /** Hears of what was skipped, and of likely mistakes that stop nothing. */
  readonly warn?: Warn | undefined;
  /** Also hears of what was skipped although it may stand for objects. Pruning must not count those as gone. */
  readonly onGap?: Warn | undefined;
  /** Also hears the systemd name of each alias link that was skipped. */
  readonly onAlias?: ((unitName: string) => void) | undefined;
  /** Takes the ConfigMaps, which are otherwise of a foreign kind. */
  readonly onConfigMap?: ((manifest: ConfigMapManifest) => void) | undefined;
}

/** Gathers problems, so that one run names them all. */
export class Report {
  readonly #problems: Problem[] = [];
  readonly #listeners: Listeners;

  constructor(listeners: Listeners = {}) {
    this.#listeners = listeners;
  }

  get onConfigMap(): Listeners['onConfigMap'] {
    return this.#listeners.onConfigMap;
  }

  problem({ file, line }: Origin, message: string): void {
    this.#problems.push({ file, line, message });
    if (this.#problems.length >= INPUT_LIMITS.problems) this.throwIfAny();
  }

  /** For a problem after which nothing more is read. */
  fatal({ file, line }: Origin, message: string): never {
    throw new InputError([...this.#problems, { file, line, message }]);
  }

  warning(origin: Origin, message: string): void {
    this.#listeners.warn?.(formatProblem({ ...origin, message }));
  }

  /** For a place that could hold objects and gives none. */
  gap(origin: Origin, cause: string): void {
    this.warning(origin, `skipped: ${cause}`);
    this.#listeners.onGap?.(formatProblem({ ...origin, message: cause }));
  }

  alias(origin: Origin, unitName: string, cause: string): void {
    this.warning(origin, `skipped: ${cause}`);
    this.#listeners.onAlias?.(unitName);
  }

  throwIfAny(): void {
    if (this.#problems.length > 0) throw new InputError(this.#problems);
  }
}
