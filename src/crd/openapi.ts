/** Turns a zod schema into the structural subset of OpenAPI that a CustomResourceDefinition accepts. */
import { z } from './zod.ts';

type JsonSchema = z.core.JSONSchema.JSONSchema;

/** A CEL expression over `self`, which the API server evaluates on each write. */
export interface Validation {
  readonly rule: string;
  readonly message: string;
  readonly fieldPath?: string;
}

export interface OpenApiSchema {
  readonly properties?: Readonly<Record<string, OpenApiSchema>>;
  readonly 'x-kubernetes-validations'?: readonly Validation[];
  readonly [keyword: string]: unknown;
}

export interface Conversion {
  /** Whether objects keep the fields that the schema does not name. Otherwise the API server refuses them. */
  readonly open: boolean;
  /** Keywords to add, by path: `spec.files`, or `spec.instances[]` for the items of a list. */
  readonly additions: Readonly<Record<string, OpenApiSchema>>;
}

const SHARED_KEYWORDS = new Set([
  'description',
  'type',
  'enum',
  'required',
  'pattern',
  'minLength',
  'maxLength',
  'minimum',
  'maximum',
  'minItems',
  'maxItems',
]);

export function toOpenApi(schema: z.ZodType, path: string, conversion: Conversion): OpenApiSchema {
  return convert(z.toJSONSchema(schema, { io: 'input' }), path, conversion);
}

function convert(node: unknown, path: string, conversion: Conversion): OpenApiSchema {
  if (!isSchema(node)) throw new Error(`${path} has no structural schema`);
  const own = { ...sharedKeywords(node), ...structure(node, path, conversion) };
  const added = conversion.additions[path];
  const rules = [...(own['x-kubernetes-validations'] ?? []), ...(added?.['x-kubernetes-validations'] ?? [])];
  return { ...own, ...added, 'x-kubernetes-validations': rules.length > 0 ? rules : undefined };
}

function structure(node: JsonSchema, path: string, conversion: Conversion): OpenApiSchema {
  if (node.anyOf) return intOrString(node.anyOf, path);
  if (node.type === 'integer') return { format: 'int64' };
  if (node.type === 'array') return { items: convert(node.items, `${path}[]`, conversion) };
  if (node.type !== 'object') return {};
  if (!node.properties) {
    return {
      additionalProperties: convert(node.additionalProperties, `${path}.*`, conversion),
      'x-kubernetes-validations': keyRules(node.propertyNames),
    };
  }
  const fields = Object.entries(node.properties).map(([name, field]) => [
    name,
    convert(field, `${path}.${name}`, conversion),
  ]);
  return {
    properties: Object.fromEntries(fields),
    'x-kubernetes-preserve-unknown-fields': conversion.open || undefined,
  };
}

/** The only union that Kubernetes knows. Each bound applies to values of its own type and ignores the other. */
function intOrString(options: readonly JsonSchema[], path: string): OpenApiSchema {
  if (options.map(({ type }) => type).join() !== 'integer,string') throw new Error(`${path} is an unsupported union`);
  const bounds = Object.assign({}, ...options.map(sharedKeywords));
  return { ...bounds, type: undefined, 'x-kubernetes-int-or-string': true };
}

/** OpenAPI cannot constrain a map's keys, but CEL can. */
function keyRules(keys: unknown): Validation[] {
  if (!isSchema(keys) || !keys.pattern) return [];
  return [{ rule: `self.all(key, key.matches(r'${keys.pattern}'))`, message: `each key must match ${keys.pattern}` }];
}

function sharedKeywords(node: JsonSchema): OpenApiSchema {
  // zod bounds every integer by JavaScript's range, which would only clutter `kubectl explain`.
  const isRangeLimit = (value: unknown): boolean => Math.abs(Number(value)) === Number.MAX_SAFE_INTEGER;
  return Object.fromEntries(
    Object.entries(node).filter(([key, value]) => SHARED_KEYWORDS.has(key) && !isRangeLimit(value)),
  );
}

function isSchema(node: unknown): node is JsonSchema {
  return typeof node === 'object' && node !== null && ('type' in node || 'anyOf' in node);
}
