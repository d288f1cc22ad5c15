import { z } from '../crd/zod.ts';
import { quote, suggestion } from '../unit/error.ts';
import { parseBoolean } from '../unit/syntax.ts';
import { INPUT_LIMITS } from './limits.ts';
import { isNull, type Mapping, type Path, type Scalar, type Tree } from './tree.ts';

type Shape = Readonly<Record<string, z.core.$ZodType>>;

export type Complain = (path: Path, problem: string) => void;

/**
 * Reads a tree as the schema's type, in whatever way its values were spelt: `"3"` for a number, `yes` for true,
 * `1.10` for text, one value for a list. Returns nothing after a complaint.
 */
export function conform<T>(schema: z.ZodType<T>, tree: Tree, complain: Complain): T | undefined {
  const faulty = new Set<string>();
  const value = coerce(schema, tree, [], (path, problem) => {
    faulty.add(path.join('.'));
    complain(path, problem);
  });
  const result = schema.safeParse(value, { error: explain });
  for (const issue of result.error?.issues ?? []) {
    const cause = issue.code === 'invalid_key' ? issue.issues[0] : issue;
    if (!faulty.has(issue.path.join('.'))) complain(issue.path, (cause ?? issue).message);
  }
  return faulty.size === 0 ? result.data : undefined;
}

function coerce(schema: z.core.$ZodType, tree: Tree, path: Path, complain: Complain): unknown {
  if (schema instanceof z.ZodOptional) return isNull(tree) ? undefined : coerce(schema.unwrap(), tree, path, complain);
  if (isNull(tree)) return complain(path, 'has no value');
  if (schema instanceof z.ZodArray) {
    if (tree.type === 'scalar' && tree.style === 'plain' && tree.text.includes(',')) {
      return complain(path, `${quote(tree.text)} could be one value or several; quote it, or write a list in [ ]`);
    }
    const items = tree.type === 'list' ? tree.items : [tree];
    // Judging each entry of a list that is too long anyway would take memory without bound.
    const maximum = maxItemsOf(schema);
    if (items.length > maximum) return complain(path, `is over the limit of ${maximum} entries`);
    return items.map((item, index) => coerce(schema.element, item, [...path, index], complain));
  }
  if (schema instanceof z.ZodObject || schema instanceof z.ZodRecord) {
    // The text is not quoted: under `files` it may be a secret, and git sync logs its problems.
    const found = tree.type === 'list' ? 'a list' : 'a single value';
    if (tree.type !== 'map') return complain(path, `must be a map of "key: value" pairs, not ${found}`);
    return coerceFields(schema, tree, path, complain);
  }
  if (tree.type !== 'scalar') return complain(path, `must be a single value, not ${show(tree)}`);
  return coerceScalar(schema, tree, (problem) => complain(path, problem));
}

const maxItems = new WeakMap<z.ZodArray, number>();

function maxItemsOf(schema: z.ZodArray): number {
  const maximum = maxItems.get(schema) ?? z.toJSONSchema(schema, { io: 'input' }).maxItems ?? Infinity;
  maxItems.set(schema, maximum);
  return maximum;
}

function coerceFields(schema: z.ZodObject | z.ZodRecord, { fields }: Mapping, path: Path, complain: Complain): unknown {
  const record = schema instanceof z.ZodRecord ? schema : undefined;
  const known: Shape = schema instanceof z.ZodObject ? schema.shape : {};
  const result: Record<string, unknown> = {};
  let faults = 0;
  for (const [key, field] of fields) {
    const inner = record ? record.valueType : Object.hasOwn(known, key) && known[key];
    if (!inner || key === '__proto__') complain([...path, key], `is not a known field${hint(key, known)}`);
    else if (faults < INPUT_LIMITS.problems) {
      const value = coerce(inner, field.value, [...path, key], complain);
      if (value !== undefined) result[key] = value;
      // zod gathers issues without bound, so it is spared the entries whose problems nobody would see.
      if (record && fields.size > INPUT_LIMITS.problems && !fits(record, key, value)) faults++;
    }
  }
  return result;
}

function fits({ keyType, valueType }: z.ZodRecord, key: string, value: unknown): boolean {
  return z.safeParse(keyType, key).success && z.safeParse(valueType, value).success;
}

function coerceScalar(schema: z.core.$ZodType, tree: Scalar, complain: (problem: string) => void): unknown {
  const { text } = tree;
  if (schema instanceof z.ZodNumber) return wholeNumber(text) ?? complain(`must be a whole number, not ${show(tree)}`);
  if (schema instanceof z.ZodBoolean) return parseBoolean(text) ?? complain(`must be true or false, not ${show(tree)}`);
  // Every union is of a whole number and text.
  if (schema instanceof z.ZodUnion && (tree.style === 'plain' || !schema.safeParse(text).success)) {
    return wholeNumber(text) ?? text;
  }
  return text;
}

// A leading zero means octal to kubectl, so only 00 to 07 are beyond doubt.
function wholeNumber(text: string): number | undefined {
  return /^[+-]?(0*[0-7]|[1-9][0-9]*)(\.0{1,2})?$/.test(text.trim()) ? Number(text) : undefined;
}

/** Points to a field with a similar name, or to the right place for one that is indented too little. */
function hint(key: string, known: Shape): string {
  const parents = Object.entries(known).filter(([, schema]) => {
    const inner = schema instanceof z.ZodOptional ? schema.unwrap() : schema;
    return inner instanceof z.ZodObject && Object.hasOwn(inner.shape, key);
  });
  if (parents[0]) return `; did you mean "${parents[0][0]}.${key}"?`;
  const names = Object.keys(known);
  return suggestion(key, names) || (names.length > 0 ? `; the fields are ${names.join(', ')}` : '');
}

function show(tree: Tree): string {
  return tree.type === 'scalar' ? quote(tree.text) : `a ${tree.type}`;
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return 'is required';
  const units = issue.origin === 'string' ? ' characters' : issue.origin === 'array' ? ' entries' : '';
  switch (issue.code) {
    case 'too_big':
      return `is over the limit of ${issue.maximum}${units}`;
    case 'too_small':
      return units ? 'must not be empty' : `must be at least ${issue.minimum}`;
    case 'invalid_value': {
      const [given, values] = [String(issue.input), issue.values.map(String)];
      return `must be ${values.length > 1 ? 'one of ' : ''}${values.join(', ')}, not ${quote(given)}${suggestion(given, values)}`;
    }
    default:
      return undefined;
  }
}
