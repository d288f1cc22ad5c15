import type { HostFiles } from '../crd/host-file.ts';
import { LIMITS } from '../crd/limits.ts';
import { quote, UnitError } from './error.ts';

const NAME_BYTES = 255;

const NO_FILE = "is the kernel's, and holds no file that could be replaced; write to it from ExecStart=";
const OWN = "is Flotilla's own; use spec.files";
const UNITS = 'holds units; use a Unit, or spec.dropIn';

const FORBIDDEN: Readonly<Record<string, string>> = {
  '/proc': NO_FILE,
  '/sys': NO_FILE,
  '/dev': NO_FILE,
  '/run/flotilla': OWN,
  '/var/lib/flotilla': OWN,
  '/etc/systemd/system': UNITS,
  '/run/systemd/system': UNITS,
};

/** Throws a UnitError for what the schema cannot judge. */
export function checkHostFiles(files: HostFiles = {}): void {
  const paths = Object.keys(files);
  const refuse = (problem: string): UnitError => new UnitError('spec.hostFiles', problem);
  if (paths.length > LIMITS.files) throw refuse(`has ${paths.length} files; the limit is ${LIMITS.files}`);
  for (const path of paths) {
    const problem = pathProblem(path);
    if (problem) throw refuse(`${quote(path)} ${problem}`);
    const inside = paths.find((other) => other.startsWith(`${path}/`));
    if (inside) throw refuse(`${quote(path)} is a file, so it cannot hold ${quote(inside)}`);
  }
}

/** A path that passes has one spelling, and is one line of text. */
export function pathProblem(path: string): string | undefined {
  const [root, ...parts] = path.split('/');
  if (root !== '' || parts.length === 0) return 'is not an absolute path';
  if (path.endsWith('/')) return 'ends in "/", so it names no file';
  if (parts.some((part) => ['', '.', '..'].includes(part))) return 'has "//", "." or ".." in it';
  if (/\p{Cc}/u.test(path)) return 'holds a control character';
  if (parts.some((part) => part !== part.trim())) return 'has a name that begins or ends with a space';
  if (parts.some((part) => Buffer.byteLength(part) > NAME_BYTES)) return `has a name of over ${NAME_BYTES} bytes`;
  const [folder, why] = Object.entries(FORBIDDEN).find(([each]) => `${path}/`.startsWith(`${each}/`)) ?? [];
  return folder && `lies in ${folder}, which ${why}`;
}
