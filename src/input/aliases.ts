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
 */
export function withoutAliases<File extends Located>(files: readonly File[], report: Report): File[] {
  const originals = new Set(files.flatMap(({ path, real }) => (basename(real ?? '') === basename(path) ? real : [])));
  return files.filter(({ path, real }) => {
    const [name, target] = [basename(path), basename(real ?? '')];
    const isInstance = isTemplate(target) && Boolean(splitUnitName(name).instance);
    if (name === target || !originals.has(real) || !hasUnitSuffix(name) || !hasUnitSuffix(target) || isInstance)
      return true;
    const cure = `write Alias=${name} into the [Install] section of ${target}`;
    report.alias({ file: path }, name, `it is an alias of ${target}, not a unit of its own; ${cure}`);
    return false;
  });
}
