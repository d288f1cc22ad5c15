/** YAML or JSON as it was written. Scalars stay text: the schema, not YAML, decides what `no` or `1.10` means. */
export type Tree = Scalar | List | Mapping;

export interface Scalar {
  readonly type: 'scalar';
  readonly line: number;
  readonly text: string;
  /** A `literal` is a `|` block, whose lines are lines of the file. */
  readonly style: 'null' | 'plain' | 'quoted' | 'literal';
}

export interface List {
  readonly type: 'list';
  readonly line: number;
  readonly items: readonly Tree[];
}

export interface Mapping {
  readonly type: 'map';
  readonly line: number;
  readonly fields: ReadonlyMap<string, Field>;
}

export interface Field {
  /** Of the key. */
  readonly line: number;
  readonly value: Tree;
}

export type Path = readonly PropertyKey[];

export function isNull(tree: Tree): boolean {
  return tree.type === 'scalar' && tree.style === 'null';
}

/** The deepest part of the path that exists, and whether that is all of it. */
function descend(tree: Tree, path: Path): Field & { readonly whole: boolean } {
  let at: Field = { line: tree.line, value: tree };
  for (const step of path) {
    const { value } = at;
    const item = value.type === 'list' ? value.items[Number(step)] : undefined;
    const next = value.type === 'map' ? value.fields.get(String(step)) : item && { line: item.line, value: item };
    if (!next) return { ...at, whole: false };
    at = next;
  }
  return { ...at, whole: true };
}

export function treeAt(tree: Tree, ...path: Path): Tree | undefined {
  const { value, whole } = descend(tree, path);
  return whole ? value : undefined;
}

export function textAt(tree: Tree, ...path: Path): string | undefined {
  const found = treeAt(tree, ...path);
  return found?.type === 'scalar' && !isNull(found) ? found.text : undefined;
}

export function lineAt(tree: Tree, path: Path): number {
  return descend(tree, path).line;
}

/** A copy without what the path leads to. */
export function without(tree: Tree, [key = '', ...rest]: readonly string[]): Tree {
  const field = tree.type === 'map' ? tree.fields.get(key) : undefined;
  if (tree.type !== 'map' || !field) return tree;
  const fields = new Map(tree.fields);
  if (rest.length === 0) fields.delete(key);
  else fields.set(key, { ...field, value: without(field.value, rest) });
  return { ...tree, fields };
}
