import type { CompiledUnit } from '../../unit/compile.ts';
import { requirementsIn } from '../../unit/traits.ts';

/** Only a warning rests on them, and each costs as much again for every instance. */
const MAX_OWN = 16;

/** What a Unit's file names in Requires= and the like. */
interface Requirements {
  /** The same for all its instances. */
  readonly shared: readonly string[];
  /** With specifiers. */
  readonly own: readonly string[];
}

const known = new WeakMap<CompiledUnit, Requirements>();

export function requirementsOf(compiled: CompiledUnit): Requirements {
  let requirements = known.get(compiled);
  if (!requirements) {
    const names = [...new Set(requirementsIn(compiled.entries))];
    const own = names.filter((name) => name.includes('%')).slice(0, MAX_OWN);
    requirements = { shared: names.filter((name) => !name.includes('%')), own };
    known.set(compiled, requirements);
  }
  return requirements;
}
