/** The answer of etcd's v2 API to `GET /v2/keys/_coreos.com/fleet?recursive=true`, as a tree of names. */
import { tryParseJson } from '../crd/json.ts';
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

/** The tree in a dump, or nothing if the text is something else. */
export function parseDump(text: string): Node | undefined {
  const parsed = dump.safeParse(tryParseJson(text)).data;
  return parsed && treeOf(parsed.node, 0);
}

function treeOf(wire: unknown, depth: number): Node {
  const { key = '/', value, nodes = [] } = wireNode.safeParse(wire).data ?? { key: '(a damaged entry)' };
  const children = depth < MAX_DEPTH ? nodes.map((each) => treeOf(each, depth + 1)) : [];
  return { key, value, children: new Map(children.map((child) => [child.key.replace(/.*\//s, ''), child])) };
}

/** The folders that hold a registry. A dump may start above fleet's key prefix, and so may hold several. */
export function registriesIn(node: Node): Node[] {
  // In a dump that was not recursive these folders are there, but empty.
  const holds = (name: string): boolean => Boolean(node.children.get(name)?.children.size);
  if ((holds('job') && node.children.has('unit')) || (holds('engine') && node.children.has('machines'))) return [node];
  return [...node.children.values()].flatMap(registriesIn);
}
