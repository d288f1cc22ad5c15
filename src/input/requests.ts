/** Annotations take any key and value, so a slip in a request would otherwise do nothing, and say nothing. */
import { RESTART, RESTART_INSTANCES, RUN } from '../crd/annotations.ts';
import { instanceRestarts, REQUESTS } from '../crd/requests.ts';
import { GROUP } from '../crd/resource.ts';
import { quote, suggestion } from '../unit/error.ts';
import { isTemplate, splitUnitName, withUnitSuffix } from '../unit/name.ts';

const PREFIX = `${GROUP}/`;
const NAMES = [RESTART, RUN, ...REQUESTS].map((key) => key.slice(PREFIX.length));

/** Each with the key of its annotation. */
export function* requestWarnings(
  unitName: string,
  annotations: Readonly<Record<string, string>> = {},
): Generator<readonly [key: string, warning: string]> {
  for (const key of Object.keys(annotations)) {
    const name = key.slice(PREFIX.length);
    const meant = key.startsWith(PREFIX) && !NAMES.includes(name) && suggestion(name, NAMES);
    if (meant) yield [key, `asks for nothing${meant}`];
  }
  for (const entry of isTemplate(unitName) ? instanceRestarts(annotations).keys() : []) {
    const { instance } = splitUnitName(withUnitSuffix(entry));
    if (instance) yield [RESTART_INSTANCES, `${quote(entry)} restarts nothing; write only ${quote(instance)}`];
  }
}
