/** The answer of etcd's v2 API to `GET /v2/keys/_coreos.com/fleet?recursive=true`, as a tree of names. */
import { isRecord, tryParseJson } from '../crd/json.ts';
import { z } from '../crd/zod.ts';

export interface Node {
  readonly key: string;
  readonly value: string | undefined;
  readonly children: ReadonlyMap<string, Node>;
}

const wireNode = z.object({
  key: z.string().optional(),
  value: z.string().optional(),
  nodes: z.array(z.unknown()).optional(),
});
const dump = z.object({ action: z.string(), node: wireNode });

/** Far below anything that fleet writes, whatever its key prefix. */
const MAX_DEPTH = 32;

/** Of brackets and commas. etcd writes at most one in every twelve bytes, and each costs `JSON.parse` up to 60. */
const MAX_MARKS = 2_000_000;

const NO_CHILDREN: Node['children'] = new Map();
const DAMAGED: Node = { key: '(a damaged entry)', value: undefined, children: NO_CHILDREN };

/** The tree in a dump, or nothing if the text is something else. */
export function parseDump(text: string): Node | undefined {
  const parsed = text.includes('"action"') && marksIn(text) <= MAX_MARKS && dump.safeParse(tryParseJson(text)).data;
  return parsed ? treeOf(parsed.node, 0) : undefined;
}

function marksIn(json: string): number {
  let marks = 0;
  let quoted = false;
  for (let at = 0; at < json.length; at++) {
    const char = json[at];
    if (char === '\\') at++;
    else if (char === '"') quoted = !quoted;
    else if (!quoted && (char === '{' || char === '[' || char === ',')) marks++;
  }
  return marks;
}

function treeOf(wire: unknown, depth: number): Node {
  const parsed = isRecord(wire) && wireNode.safeParse(wire).data;
  if (!parsed) return DAMAGED;
  const { key = '/', value, nodes = [] } = parsed;
  if (nodes.length === 0 || depth >= MAX_DEPTH) return { key, value, children: NO_CHILDREN };
  const children = new Map<string, Node>();
  for (const each of nodes) {
    const child = treeOf(each, depth + 1);
    children.set(child.key.slice(child.key.lastIndexOf('/') + 1), child);
  }
  return { key, value, children };
}

/** The folders that hold a registry. A dump may start above fleet's key prefix, and so may hold several. */
export function registriesIn(node: Node): Node[] {
  // In a dump that was not recursive these folders are there, but empty.
  const holds = (name: string): boolean => Boolean(node.children.get(name)?.children.size);
  if ((holds('job') && node.children.has('unit')) || (holds('engine') && node.children.has('machines'))) return [node];
  return [...node.children.values()].flatMap(registriesIn);
}
