import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { withoutCredentials } from '../crd/credentials.ts';
import { isRecord, sameJson } from '../crd/json.ts';
import { type Draft, keyOf, specOf } from '../crd/resource.ts';
import { type Change, subjectOf, userPart } from './changes.ts';
import { formatDocuments, inKeyOrder } from './format.ts';

/** The change as a unified diff, or nothing if users would see none. Holds no `files` contents and no credentials. */
export function diffOf(change: Change): string | undefined {
  const [before, after] = [change.before && userPart(change.before), change.after && userPart(change.after)];
  if (sameJson(before, after)) return undefined;
  const key = keyOf(subjectOf(change));
  return createTwoFilesPatch(
    before ? `live/${key}` : '/dev/null',
    after ? `merged/${key}` : '/dev/null',
    before ? shown(before, before) : '',
    after ? shown(after, before ?? after) : '',
    undefined,
    undefined,
    { context: 3, headerOptions: FILE_HEADERS_ONLY },
  ).trimEnd();
}

/** A mark, not a hash, shows that a hidden value changes: a short secret can be guessed from its hash. */
function shown(object: Draft, live: Draft): string {
  const { files, repo } = specOf(object);
  const stored = specOf(live);
  const liveFiles = new Map(isRecord(stored.files) ? Object.entries(stored.files) : []);
  const hidden = ([name, text]: [string, unknown]): [string, string] => [
    name,
    liveFiles.has(name) && !sameJson(liveFiles.get(name), text) ? '(hidden, changed)' : '(hidden)',
  ];
  const spec = {
    ...specOf(object),
    files: isRecord(files) ? Object.fromEntries(Object.entries(files).map(hidden)) : files && '(hidden)',
    repo: typeof repo === 'string' ? shownRepo(repo, stored.repo) : repo,
  };
  return formatDocuments([inKeyOrder({ ...object, spec })]);
}

function shownRepo(repo: string, live: unknown): string {
  const clean = withoutCredentials(repo);
  const onlyCredentials = typeof live === 'string' && live !== repo && withoutCredentials(live) === clean;
  return onlyCredentials ? `${clean} (credentials changed)` : clean;
}
