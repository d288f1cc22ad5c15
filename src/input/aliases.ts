import { basename } from 'node:path';
import { hasUnitSuffix, isTemplate, splitUnitName } from '../unit/name.ts';
import type { Report } from './problems.ts';

interface Located {
  readonly path: string;
  readonly real?: string | undefined;
}

/**
 * Leaves out each link to a unit file that is read under its own name too. To systemd that is one unit with two names,
 * and a second Unit would run the program twice. A link that gives a template an instance is a unit of its own.
 * Several links to a file that is not read all stay, since none of them is the original.
 */
export function withoutAliases<File extends Located>(files: readonly File[], report: Report): File[] {
  const originals = new Set(files.flatMap(({ path, real }) => (basename(real ?? '') === basename(path) ? real : [])));
  const firstLinks = new Map<string, string>();
  return files.filter(({ path, real = '' }) => {
    const [name, target] = [basename(path), basename(real)];
    const isInstance = isTemplate(target) && Boolean(splitUnitName(name).instance);
    if (!real || name === target || !hasUnitSuffix(name) || isInstance) return true;
    if (originals.has(real) && hasUnitSuffix(target)) {
      const cure = `write Alias=${name} into the [Install] section of ${target}`;
      report.alias({ file: path }, name, `it is an alias of ${target}, not a unit of its own; ${cure}`);
      return false;
    }
    const first = firstLinks.get(real) ?? name;
    firstLinks.set(real, first);
    if (first !== name) {
      const cure = `for one unit with two names, remove this link and write Alias=${name} into the [Install] section`;
      report.warning({ file: path }, `it links to the same file as ${first}, and each is a Unit of its own; ${cure}`);
    }
    return true;
  });
}
