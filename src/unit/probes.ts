/** What a Unit's probes come to for one instance. */
import { targetOf } from '../crd/drop-in.ts';
import { CHOSEN_PORTS, portNumber } from '../crd/port.ts';
import type { Probe, Probing } from '../crd/probe.ts';
import { quote, suggestion, UnitError } from './error.ts';
import { splitUnitName } from './name.ts';

/** One probe of one instance, with nothing left to look up. */
export type Check =
  | {
      readonly type: 'http';
      readonly port: number;
      readonly path: string;
      readonly tls: boolean;
      readonly headers: readonly (readonly [name: string, value: string])[];
    }
  | { readonly type: 'tcp'; readonly port: number }
  | { readonly type: 'exec'; readonly unitName: string; readonly command: readonly string[] };

export const PROBE_KINDS = ['readinessProbe', 'livenessProbe'] as const;
export type ProbeKind = (typeof PROBE_KINDS)[number];

/** Throws a UnitError if the probe makes no sense for this instance. */
export function checkOf(kind: ProbeKind, probe: Probe, ports: Probing['ports'], name: string): Check {
  const unitName = targetOf(name);
  const { httpGet, tcpSocket, exec } = probe;
  const { instance = '' } = splitUnitName(unitName);
  const expand = (text: string, value = instance): string =>
    text.replace(/%?%i/g, (found) => (found === '%i' ? value : '%i'));
  const portOf = (handler: string, port: number | string): number =>
    typeof port === 'number' ? port : resolvePort(`spec.${kind}.${handler}.port`, expand(port), ports);
  const alone = [httpGet, tcpSocket, exec].filter(Boolean).length === 1;

  if (alone && tcpSocket) return { type: 'tcp', port: portOf('tcpSocket', tcpSocket.port) };
  if (alone && exec) {
    const command = exec.command.map((word) => expand(word));
    checkCommand(`spec.${kind}.exec.command`, command);
    return { type: 'exec', unitName, command };
  }
  if (!alone || !httpGet) throw new UnitError(`spec.${kind}`, 'needs exactly one of httpGet, tcpSocket and exec');
  const { path = '/', port, scheme, httpHeaders = [] } = httpGet;
  if (/^https?:\/\//i.test(path))
    throw new UnitError(
      `spec.${kind}.httpGet.path`,
      'must be a path such as /healthz: a probe reaches only its own host',
    );
  const url = new URL(`http://localhost/${expand(path, encodeURIComponent(instance)).replace(/^\//, '')}`);
  return {
    type: 'http',
    port: portOf('httpGet', port),
    path: url.pathname + url.search,
    tls: scheme === 'HTTPS',
    headers: httpHeaders.map(({ name, value }) => [name, expand(value)]),
  };
}

function resolvePort(field: string, text: string, ports: Probing['ports'] = []): number {
  const port = /^[0-9]+$/.test(text) ? Number(text) : ports.find(({ name }) => name === text)?.port;
  if (port !== undefined && portNumber.safeParse(port).success) return port;
  const names = ports.map(({ name }) => name);
  throw new UnitError(
    field,
    `${quote(text)} is neither a port from 1 to 65535 nor a name in spec.ports${suggestion(text, names)}`,
  );
}

function checkCommand(field: string, command: readonly string[]): void {
  const [program = ''] = command;
  if (command.some((word) => word.includes('\0'))) throw new UnitError(field, 'holds a NUL character');
  if (command.length === 1 && /\s/.test(program))
    throw new UnitError(field, `no shell splits ${quote(program)}; write a list, such as [/bin/sh, -c, "…"]`);
  if (!/^(\/.+|[^/]+)$/s.test(program))
    throw new UnitError(field, `${quote(program)} is neither an absolute path nor a program's name`);
}

/** Throws a UnitError for what the schema cannot judge. `probeable`: it is a service that stays up. */
export function checkProbing(spec: Probing, probeable: boolean, instances: readonly string[]): void {
  // Any number stands in for one that is yet to be chosen.
  const ports = spec.ports?.map(({ name, port = CHOSEN_PORTS.first }) => ({ name, port }));
  for (const kind of PROBE_KINDS) {
    const probe = spec[kind];
    if (!probe) continue;
    if (!probeable) throw new UnitError(`spec.${kind}`, 'needs a service that stays up; a job is judged by its result');
    for (const name of instances) checkOf(kind, probe, ports, name);
  }
  if ((spec.livenessProbe?.successThreshold ?? 1) !== 1)
    throw new UnitError('spec.livenessProbe.successThreshold', 'must be 1');
}
