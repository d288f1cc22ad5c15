import { createHash } from 'node:crypto';

interface Job {
  text: string;
  state?: string;
  target?: string;
  /** In place of the well-formed `object` key. */
  object?: string;
}

/** What etcd's v2 API answers for a fleet registry with these jobs and any further keys. */
export function registryDump(jobs: Record<string, Job>, more = {}): string {
  const tree = { engine: { version: '1' }, job: {}, unit: {}, machines: {}, ...more };
  for (const [name, { text, state, target, object }] of Object.entries(jobs)) {
    const hash = createHash('sha1').update(text).digest();
    tree.unit[hash.toString('hex')] = JSON.stringify({ Raw: text });
    tree.job[name] = {
      object: object ?? JSON.stringify({ Name: name, UnitHash: [...hash] }),
      'target-state': state,
      target,
    };
  }
  return JSON.stringify({ action: 'get', node: nodeOf('/fleet', tree) });
}

function nodeOf(key: string, value) {
  if (typeof value === 'string') return { key, value };
  const present = Object.entries(value).filter(([, child]) => child !== undefined);
  return { key, dir: true, nodes: present.map(([name, child]) => nodeOf(`${key}/${name}`, child)) };
}
