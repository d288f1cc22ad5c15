/** All that the starts lead to, themselves included, the nearest first. */
export function reachable<Node>(starts: Iterable<Node>, next: (node: Node) => Iterable<Node>): Set<Node> {
  const found = new Set(starts);
  // A set's iterator also visits what is added on the way.
  for (const node of found) for (const each of next(node)) found.add(each);
  return found;
}

interface Visit<Node> {
  readonly edges: Iterator<Node>;
  /** Its place on the stack of nodes that have no component yet, and the earliest place that it leads back to. */
  readonly place: number;
  earliest: number;
}

/**
 * The strongly connected components, each after all that it leads to. Tarjan's algorithm, without recursion, since a
 * chain may be longer than the call stack.
 */
export function stronglyConnected<Node>(starts: Iterable<Node>, next: (node: Node) => Iterable<Node>): Node[][] {
  const components: Node[][] = [];
  const places = new Map<Node, number>();
  const open: Node[] = [];
  const path: Visit<Node>[] = [];
  const enter = (node: Node): void => {
    const place = open.push(node) - 1;
    places.set(node, place);
    path.push({ edges: next(node)[Symbol.iterator](), place, earliest: place });
  };
  for (const start of starts) {
    if (!places.has(start)) enter(start);
    for (let visit = path.at(-1); visit; visit = path.at(-1)) {
      const edge = visit.edges.next();
      if (!edge.done) {
        const place = places.get(edge.value);
        if (place === undefined) enter(edge.value);
        else visit.earliest = Math.min(visit.earliest, place);
        continue;
      }
      path.pop();
      const parent = path.at(-1);
      if (parent) parent.earliest = Math.min(parent.earliest, visit.earliest);
      if (visit.earliest < visit.place) continue;
      const component = open.splice(visit.place);
      for (const node of component) places.set(node, Infinity);
      components.push(component);
    }
  }
  return components;
}
