/** What a Unit's ports come to in its process. */
import { numbered, type PortNumbers, type Ports } from '../crd/port.ts';
import { UnitError } from './error.ts';

export function portVariable(name: string): string {
  return `PORT_${name.toUpperCase().replaceAll('-', '_')}`;
}

/** `PORT_HTTP=8080`, for each port. */
export function portVariables(declared: Ports | undefined, chosen: PortNumbers | undefined): string[] {
  return numbered(declared, chosen).map(({ name, port }) => `${portVariable(name)}=${port}`);
}

/** Throws a UnitError for what the schema cannot judge. Only a unit that `canBeTold` may leave a number open. */
export function checkPorts(ports: Ports, canBeTold: boolean): void {
  for (const field of ['name', 'port'] as const) {
    const values = ports.flatMap((each) => each[field] ?? []);
    const twice = values.find((value, index) => values.indexOf(value) < index);
    if (twice !== undefined) throw new UnitError('spec.ports', `has the ${field} ${twice} twice`);
  }
  const open = ports.find(({ port }) => port === undefined);
  if (open && !canBeTold)
    throw new UnitError('spec.ports', `${open.name} needs a number: only a service can be told of a chosen port`);
}
