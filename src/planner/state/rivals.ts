import type { Repulsion } from '../../unit/rules.ts';
import type { AssignmentView } from './assignment-view.ts';
import { type GlobIndex, globsOf } from './glob-index.ts';
import { MultiMap } from './multimap.ts';

/** The occupants of one machine, by the globs that they have and by those that match them. */
export class Rivals {
  readonly #globs: GlobIndex;
  readonly #occupants: ReadonlySet<AssignmentView>;
  readonly #holders = new MultiMap<AssignmentView>();
  #targets = new MultiMap<AssignmentView>();
  /** The targets are known for the globs up to this serial. A later one is caught up with when it is first asked for. */
  #knownUpTo = 0;

  constructor(globs: GlobIndex, occupants: ReadonlySet<AssignmentView>) {
    this.#globs = globs;
    this.#occupants = occupants;
  }

  index(view: AssignmentView, verb: 'add' | 'delete'): void {
    this.#indexAsTarget(view, verb);
    for (const text of globsOf(view.spec)) {
      this.#globs[verb](text);
      this.#holders[verb](text, view);
    }
  }

  /** At least those that have a glob for this name, or whose name one of these rules matches. Some may come twice. */
  of(unitName: string, rules: Repulsion): Iterable<AssignmentView> {
    const found: AssignmentView[] = [];
    for (const { text } of this.#holders.size > 0 ? this.#globs.matching(unitName) : [])
      for (const view of this.#holders.get(text)) found.push(view);
    for (const text of globsOf(rules)) {
      const glob = this.#globs.get(text);
      if (!glob) return this.#occupants;
      if (glob.serial > this.#knownUpTo) this.#catchUp();
      for (const view of this.#targets.get(text)) found.push(view);
    }
    return found;
  }

  #catchUp(): void {
    this.#targets = new MultiMap();
    this.#knownUpTo = this.#globs.latestSerial;
    for (const view of this.#occupants) this.#indexAsTarget(view, 'add');
  }

  #indexAsTarget(view: AssignmentView, verb: 'add' | 'delete'): void {
    if (this.#knownUpTo === 0) return;
    for (const { text, serial } of this.#globs.matching(view.spec.unitName))
      if (serial <= this.#knownUpTo) this.#targets[verb](text, view);
  }
}
