import { posix, resolve } from 'node:path';
import { Refusal } from '../../apply/changes.ts';
import type { SourceSpec } from '../../crd/source.ts';
import { quote } from '../../unit/error.ts';

/** A Source's repo, ref and path, in forms that git cannot take for an option, a refspec or a way out. */
export interface Location {
  readonly repo: string;
  readonly ref: string;
  /** Relative and normalised; `.` for the top. */
  readonly path: string;
}

export function locationOf({ repo, ref, path = '' }: SourceSpec): Location {
  // The value is not quoted: where it is no URL, nothing says which part of it is a password.
  if (/^$|^-|^[\w+.-]+::|\p{Cc}/u.test(repo)) {
    throw new Refusal('repo must be a path, or a URL for https, http, ssh, git or file');
  }
  if (ref && /^[-+]|[\s\p{Cc}:*?[\\^~]|\.\.|@\{/u.test(ref)) {
    throw new Refusal(`ref ${quote(ref)} is not the name of a branch, tag or commit`);
  }
  const folder = posix.normalize(`./${path}/`).slice(0, -1);
  if (/^\.\.(\/|$)|\p{Cc}/u.test(folder)) throw new Refusal(`path ${quote(path)} is not a folder of the repository`);
  const local = !/^[^/]*:/.test(repo);
  return { repo: local ? resolve(repo) : repo, ref: ref || 'HEAD', path: folder };
}
