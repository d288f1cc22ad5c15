import { matchesAny } from '../../unit/glob.ts';
import { type GlobIndex, globsOf } from '../state/glob-index.ts';
import type { Instance } from '../state/instance.ts';
import { MultiMap } from '../state/multimap.ts';

/** Two members of a group that may not share a machine. */
export function inwardConflict(globs: GlobIndex, members: readonly Instance[]): string | undefined {
  if (members.length < 2) return undefined;
  const [byPort, byPath, byGlob] = [new MultiMap<Instance>(), new MultiMap<Instance>(), new MultiMap<Instance>()];
  for (const member of members) {
    for (const port of member.ports) byPort.add(String(port), member);
    for (const path of member.paths) byPath.add(path, member);
    for (const { text } of globs.matching(member.name)) byGlob.add(text, member);
  }
  for (const { name, rules, ports, paths } of members) {
    const joins = (others: Iterable<Instance>, trouble: string, test?: (other: Instance) => boolean) => {
      for (const other of others)
        if (other.name !== name && (!test || test(other)))
          return `MachineOf joins ${name} and ${other.name}, but ${trouble}`;
      return undefined;
    };
    const repels = (other: Instance): boolean =>
      matchesAny(rules.conflicts, other.name) ||
      (matchesAny(rules.replaces, other.name) && !matchesAny(other.rules.replaces, name));
    let found: string | undefined;
    for (const port of ports) found ??= joins(byPort.get(String(port)), `both claim port ${port}`);
    for (const path of paths) found ??= joins(byPath.get(path), `both have the host file ${path}`);
    for (const text of globsOf(rules))
      found ??= joins(globs.get(text) ? byGlob.get(text) : members, 'they may not share a machine', repels);
    if (found) return found;
  }
  return undefined;
}
