import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { folderWith } from '../../support/folder.ts';
import { call, type Reply } from '../../support/http.ts';
import { Process } from '../../support/process.ts';
import type { Build } from '../../support/releases.ts';

type Ask = (method: string, path: string) => Promise<Reply>;

/** Runs the build's server on a store and a socket of its own, until the test ends. */
async function serve(build: Build): Promise<Ask> {
  const folder = folderWith({ 'config.yaml': 'log-level: warn\n' });
  const socketPath = join(folder, 'api.sock');
  const flags = ['--store', `sqlite:${join(folder, 'store.db')}`, '--listen', `unix:${socketPath}`];
  // None of the developer's own settings, which might turn on an agent.
  const server = new Process(['env', '-i', ...build.flotilla, 'server', '--config', `${folder}/config.yaml`, ...flags]);
  onTestFinished(async () => void (await server.stop()));
  await eventually(() => !server.running || existsSync(socketPath));
  expect(server.running, server.stderr).toBe(true);
  const ask: Ask = (method, path) => call(`http://localhost${path}`, { method, socketPath });
  await eventually(async () => (await ask('GET', '/readyz')).status === 200);
  return ask;
}

/**
 * Each method and path that the build serves, of those that the release may have. A server lists no routes, but it
 * answers a method that it lacks with those that it has.
 */
export async function routesOf(build: Build, release: Build): Promise<string[]> {
  const ask = await serve(build);
  const facts = [];
  for (const path of pathsNamedIn(release)) {
    const { status, headers } = await ask('TRACE', path);
    if (status === 405) facts.push(...headers.allow.split(', ').map((method) => `${method} ${path}`));
  }
  return facts;
}

/** The paths in the release's HTTP code, alone and as the prefix of each quoted word or key in a table of routes. */
function pathsNamedIn(release: Build): string[] {
  const folder = release.path('dist/api');
  const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('.js'));
  const find = (pattern: RegExp, among: string[]) => [
    ...new Set(among.flatMap((file) => readFileSync(join(folder, file), 'utf8').match(pattern) ?? [])),
  ];
  const paths = find(/(?<=')\/[\w./*-]*(?=')/g, files);
  const tables = files.filter((file) => file.endsWith('routes.js'));
  const keys = find(/(?<=^ +'?)\w[\w./*-]*(?='?[:,])/gm, tables);
  return paths.flatMap((path) => [path, ...keys.map((key) => `${path}/${key}`)]);
}

/** Each metric's type and label names, and the states by which instances are counted. */
export async function metricsOf(build: Build): Promise<string[]> {
  const ask = await serve(build);
  // Labels show only on samples, and these come once the server leads and has done some work.
  const text = await eventually(async () => {
    const { text } = await ask('GET', '/metrics');
    for (const name of ['instances', 'queue_depth', 'reconcile_seconds_count', 'store_request_seconds_count']) {
      expect(text).toContain(`flotilla_${name}{`);
    }
    return text;
  });
  return [...text.matchAll(/^# TYPE (\w+) (\w+)/gm)].flatMap(([, name, type]) => {
    const samples = text.match(new RegExp(`^${name}(_count)?\\{.*`, 'gm')) ?? [];
    const labels = samples.join().match(/(scope|state)=".*?"|\w+(?==")/g) ?? [];
    return [`${name} ${type}`, ...labels.map((label) => `${name}{${label}}`)];
  });
}
