/** Where instances serve. The files, the commands, the API, Consul and Kubernetes all ask here. */

import { type Assignment, isRetired } from '../crd/assignment.ts';
import { type EndpointLists, type EndpointsFile, isAddress } from '../crd/endpoint.ts';
import { instanceHealth, liveBoot } from '../crd/health.ts';
import { compareText, sortedEntries } from '../crd/json.ts';
import { isUnattended, type Machine } from '../crd/machine.ts';
import { systemdName } from '../crd/quadlet.ts';
import { ordersReboot } from '../crd/reboot.ts';
import { quote, suggestion } from './error.ts';
import { templateOf, withUnitSuffix } from './name.ts';

export interface Endpoint {
  /** The Unit's `metadata.name`. */
  readonly unit: string;
  /** The systemd name. */
  readonly instance: string;
  readonly machine: string;
  readonly address: string;
  readonly portName: string;
  readonly port: number;
}

/** The boot and address of a machine whose instances can be relied on. */
export interface Whereabouts {
  readonly bootID: string | undefined;
  readonly address: string | undefined;
}

export function whereabouts(machine: Machine | undefined): Whereabouts {
  const { agent, reboot } = machine?.status ?? {};
  const bootID = machine && isUnattended(machine) ? agent?.bootID : liveBoot(machine);
  return { bootID: ordersReboot(reboot, bootID) ? undefined : bootID, address: agent?.address };
}

/** One for each port, while it serves and is not about to stop. */
export function endpointsOf(assignment: Assignment, { bootID, address }: Whereabouts): Endpoint[] {
  const { spec, status } = assignment;
  if (!status?.ports || status.leaving || isRetired(assignment) || !address || !isAddress(address)) return [];
  // A job that has ended serves too, but nothing listens for it.
  if (status.job || bootID === undefined || !instanceHealth(assignment, bootID).serving) return [];
  const { unit, unitName: instance, machine } = spec;
  return sortedEntries(status.ports).map(([portName, port]) => ({ unit, instance, machine, address, portName, port }));
}

/** The endpoints of a whole cluster, in order. */
export function allEndpoints(assignments: Iterable<Assignment>, machines: Iterable<Machine>): Endpoint[] {
  const byName = new Map([...machines].map((machine) => [machine.metadata.name, machine]));
  return [...assignments]
    .flatMap((each) => endpointsOf(each, whereabouts(byName.get(each.spec.machine))))
    .sort((a, b) => compareText(a.unit, b.unit) || compareText(a.portName, b.portName) || compareEndpoints(a, b));
}

export function compareEndpoints(a: Endpoint, b: Endpoint): number {
  return compareText(a.address, b.address) || a.port - b.port;
}

/** Every name that an instance's endpoints go by, in the form of `referenceTo`. */
export function referencesOf({ unit, instance }: Pick<Endpoint, 'unit' | 'instance'>): string[] {
  return [...new Set([referenceTo(unit), instance, templateOf(instance) ?? instance])];
}

/** What a user means by a Unit's name, its systemd or Quadlet name, or the name of one instance. */
export function referenceTo(name: string): string {
  return withUnitSuffix(systemdName(name));
}

export function isMeantBy(name: string, endpoint: Endpoint): boolean {
  return referencesOf(endpoint).includes(referenceTo(name));
}

const PLACEHOLDER = /(?<!\$)\{([A-Za-z]+)\}/g;
const PLACEHOLDERS = ['address', 'port'];

/** Why a `line` is most likely mistyped, if it is. */
export function lineProblem(line: string): string | undefined {
  const used = [...line.matchAll(PLACEHOLDER)].map(([, name = '']) => name);
  const unknown = used.find((name) => !PLACEHOLDERS.includes(name));
  if (unknown) return `${quote(`{${unknown}}`)} is neither {address} nor {port}${suggestion(unknown, PLACEHOLDERS)}`;
  return used.length === 0 ? 'has neither {address} nor {port}' : undefined;
}

/** Before `:{port}`, an IPv6 address gets its brackets. */
export function formatEndpoints({ line = '{address}:{port}' }: EndpointsFile, list: EndpointLists[string]): string {
  const template = line.replace(/\n+$/, '');
  const fill = ([address, port]: (typeof list)[number]): string =>
    template
      .replaceAll('{address}:{port}', address.includes(':') ? '[{address}]:{port}' : '{address}:{port}')
      .replace(PLACEHOLDER, (_, name) => (name === 'port' ? String(port) : address));
  return list.map((each) => `${fill(each)}\n`).join('');
}
