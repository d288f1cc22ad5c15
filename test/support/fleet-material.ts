import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { REPO_ROOT } from './tools.ts';

/**
 * The path of some real unit files or of a recording of fleet, if it is there. They are other people's, so they lie
 * outside the project and no install brings them. Unlike a missing program, their absence does not fail CI.
 */
export function fleetMaterial(name: string): string | undefined {
  const relative = `../shared/fleet/${name}`;
  const path = join(REPO_ROOT, relative);
  if (existsSync(path)) return path;
  process.stderr.write(`NOT TESTED against ${relative}: it is not beside this checkout\n`);
  return undefined;
}
