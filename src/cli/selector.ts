import { InvalidArgumentError } from 'commander';
import { quote } from '../unit/error.ts';

export type Selector = (labels: Readonly<Record<string, string>>) => boolean;

const KEY = String.raw`[^\s!=(),]+`;
const EXISTS = new RegExp(String.raw`^(!?)\s*(${KEY})$`);
const EQUALS = new RegExp(String.raw`^(${KEY})\s*(!?)==?\s*([^\s!=(),]*)$`);
const AMONG = new RegExp(String.raw`^(${KEY})\s+(not)?in\s*\(([^()]*)\)$`);

/** In kubectl's form: `a=1,b!=2,c,!d,e in (1,2),f notin (3)`. */
export function parseSelector(text: string): Selector {
  const tests = text.split(/,(?![^(]*\))/).map((part) => requirement(part.trim()));
  return (labels) => tests.every((test) => test(labels));
}

function requirement(text: string): Selector {
  const [, absent, bare] = EXISTS.exec(text) ?? [];
  if (bare) return (labels) => Object.hasOwn(labels, bare) !== Boolean(absent);
  const [, key, negated, list = ''] = EQUALS.exec(text) ?? AMONG.exec(text) ?? [];
  if (!key)
    throw new InvalidArgumentError(`${quote(text)} is none of KEY=VALUE, KEY!=VALUE, KEY, !KEY and KEY in (A,B).`);
  const values = list.split(',').map((value) => value.trim());
  return (labels) => values.some((value) => labels[key] === value) !== Boolean(negated);
}
