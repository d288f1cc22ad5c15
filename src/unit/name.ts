import { dropInFile, dropInOf, isDropIn, targetOf } from '../crd/drop-in.ts';
import { LIMITS } from '../crd/limits.ts';
import { quote, suggestion } from './error.ts';

/** The types of unit that a file can define. */
export const UNIT_TYPES = [
  'service',
  'socket',
  'timer',
  'path',
  'mount',
  'automount',
  'swap',
  'target',
  'slice',
  'device',
] as const;

export interface UnitName {
  /** `web` in `web@1.service`. */
  readonly prefix: string;
  /** `1` in `web@1.service`, empty in the template `web@.service`, undefined in `web.service`. */
  readonly instance: string | undefined;
  readonly type: string;
}

export function splitUnitName(name: string): UnitName {
  if (isDropIn(name)) return { prefix: name, instance: undefined, type: 'conf' };
  const dot = name.lastIndexOf('.');
  const stem = dot < 0 ? name : name.slice(0, dot);
  const at = stem.indexOf('@');
  return {
    prefix: at < 0 ? stem : stem.slice(0, at),
    instance: at < 0 ? undefined : stem.slice(at + 1),
    type: dot < 0 ? '' : name.slice(dot + 1),
  };
}

export function hasUnitSuffix(name: string): boolean {
  const { type } = splitUnitName(name);
  return UNIT_TYPES.some((known) => known === type);
}

export function withUnitSuffix(name: string): string {
  return hasUnitSuffix(name) || isDropIn(name) ? name : `${name}.service`;
}

/** Why systemd would not accept this name, if it would not. A valid name is also a safe file name. */
export function unitNameProblem(name: string): string | undefined {
  const { prefix, instance, type } = splitUnitName(name);
  if (name.length > LIMITS.nameLength) return `${quote(name)} is longer than ${LIMITS.nameLength} characters`;
  if (!/^[A-Za-z0-9:_.\\@-]*$/.test(name)) return `${quote(name)} may hold only ASCII letters, digits and :_.\\@-`;
  if (!hasUnitSuffix(name))
    return `${quote(name)} does not end in a unit type such as .service${suggestion(type, UNIT_TYPES)}`;
  if (prefix === '') return `${quote(name)} has no name before its ${instance === undefined ? 'type' : '"@"'}`;
  if (instance !== undefined && !['service', 'socket', 'timer', 'path', 'target'].includes(type)) {
    return `${quote(name)}: systemd has no templates of ${type} units`;
  }
  return undefined;
}

/** The same for the name of a unit or of a drop-in. */
export function instanceNameProblem(name: string): string | undefined {
  const file = dropInOf(name);
  if (file !== undefined && !dropInFile.safeParse(file).success) return `${quote(file)} is no drop-in's name`;
  return unitNameProblem(targetOf(name));
}

export function isTimer(name: string): boolean {
  return name.endsWith('.timer');
}

export function isSlice(name: string): boolean {
  return name.endsWith('.slice');
}

export function isTemplate(name: string): boolean {
  return splitUnitName(name).instance === '';
}

export function instanceName(template: string, instance: string): string {
  const { prefix, type } = splitUnitName(template);
  return `${prefix}@${instance}.${type}`;
}

/** `web@.service` for `web@1.service`; undefined for a name without "@". */
export function templateOf(name: string): string | undefined {
  return splitUnitName(name).instance === undefined ? undefined : instanceName(name, '');
}

/** The glob by which systemd finds a template's instances. Any other name matches itself. */
export function patternOf(name: string): string {
  return isTemplate(name) ? instanceName(name, '*') : name;
}

/** Expands `%n %N %p %i` and `%%`; other specifiers stay. `escape` is applied to the text put in. */
export function expandSpecifiers(text: string, name: string, escapeValue = (value: string): string => value): string {
  if (!text.includes('%')) return text;
  const unit = targetOf(name);
  const { prefix, instance = '', type } = splitUnitName(unit);
  const values: Record<string, string> = {
    n: unit,
    N: unit.slice(0, -type.length - 1),
    p: prefix,
    i: instance,
    '%': '%',
  };
  return text.replace(/%([nNpi%])/g, (_, letter: string) => escapeValue(values[letter] ?? ''));
}
