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

function child(tree: Tree, step: PropertyKey): Field | undefined {
  if (tree.type === 'map') return tree.fields.get(String(step));
  const item = tree.type === 'list' ? tree.items[Number(step)] : undefined;
  return item && { line: item.line, value: item };
}

export function treeAt(tree: Tree, ...path: Path): Tree | undefined {
  let at: Tree | undefined = tree;
  for (const step of path) at = at && child(at, step)?.value;
  return at;
}

export function textAt(tree: Tree, ...path: Path): string | undefined {
  const found = treeAt(tree, ...path);
  return found?.type === 'scalar' && !isNull(found) ? found.text : undefined;
}

/** Of the deepest part of the path that exists. */
export function lineAt(tree: Tree, path: Path): number {
  let at: Field = { line: tree.line, value: tree };
  for (const step of path) {
    const next = child(at.value, step);
    if (!next) break;
    at = next;
  }
  return at.line;
}

/** The tree without what the path leads to. It is copied only if that is there. */
export function without(tree: Tree, path: readonly string[]): Tree {
  return treeAt(tree, ...path) ? copyWithout(tree, path) : tree;
}

function copyWithout(tree: Tree, [key = '', ...rest]: readonly string[]): Tree {
  const field = child(tree, key);
  if (tree.type !== 'map' || !field) return tree;
  const fields = new Map(tree.fields);
  if (rest.length === 0) fields.delete(key);
  else fields.set(key, { ...field, value: copyWithout(field.value, rest) });
  return { ...tree, fields };
}
