import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { MANIFESTS } from './kube-apiserver.ts';
import { run } from './process.ts';
import { tool } from './tools.ts';

export const SLEEPER = '[Service]\nExecStart=/bin/sleep infinity\n';

export function manifest(kind: string, name: string, spec: object) {
  return { apiVersion: 'flotilla.dev/v1', kind, metadata: { name }, spec };
}

export function unit(name: string, spec: object = {}) {
  return manifest('Unit', name, { content: SLEEPER, ...spec });
}

/** What Flux and Helm make of an object, by the rules of kstatus. */
export function kstatus({ metadata, status }): 'Terminating' | 'InProgress' | 'Failed' | 'Current' {
  if (metadata.deletionTimestamp) return 'Terminating';
  if ((status?.observedGeneration ?? metadata.generation) !== metadata.generation) return 'InProgress';
  const conditions = status?.conditions ?? [];
  const abnormal = conditions.find((each) => ['Reconciling', 'Stalled'].includes(each.type) && each.status === 'True');
  if (abnormal) return abnormal.type === 'Stalled' ? 'Failed' : 'InProgress';
  return conditions.some((each) => each.type === 'Ready' && each.status !== 'True') ? 'InProgress' : 'Current';
}

/** What the shipped health check makes of an object. As in Argo CD, it runs without Lua's libraries. */
export async function argoHealth(object): Promise<{ status: string; message: string }> {
  const { data } = parse(readFileSync(join(MANIFESTS, 'argocd/argocd-cm.yaml'), 'utf8'));
  const script = data[`resource.customizations.health.flotilla.dev_${object.kind}`];
  const input = `
    local health = assert(load(${toLua(script)}, "health", "t", { obj = ${toLua(object)}, ipairs = ipairs }))()
    io.write(health.status, " ", health.message)`;
  const [status, message] = (await run([tool('lua5.4'), '-'], { input })).split(/ (.*)/s);
  return { status, message };
}

function toLua(value: unknown): string {
  if (typeof value === 'string') return `"${[...Buffer.from(value)].map((byte) => `\\${byte}`).join('')}"`;
  if (value === null || value === undefined) return 'nil';
  if (Array.isArray(value)) return `{${value.map(toLua)}}`;
  if (typeof value !== 'object') return String(value);
  return `{${Object.entries(value).map(([key, field]) => `[${toLua(key)}]=${toLua(field)}`)}}`;
}
