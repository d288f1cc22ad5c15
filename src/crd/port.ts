/** The ports of a Unit, and those that a Machine keeps for itself. */
import { z } from './zod.ts';

/** Below Kubernetes' NodePorts and the kernel's own range. */
export const CHOSEN_PORTS = { first: 20_000, last: 29_999 } as const;

export const portNumber = z.int().min(1).max(65_535);

export const portName = z
  .string()
  .max(15)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/, 'must be lower-case letters, digits and "-", and start with a letter');

export const ports = z
  .array(
    z.strictObject({
      name: portName.describe(
        'Probes and endpoints refer to it by this name. A service finds `admin-ui` in the variable `PORT_ADMIN_UI`.',
      ),
      port: portNumber
        .optional()
        .describe(
          'A claim: no two instances on one machine share it. Without it, a free one from 20000 to 29999 is chosen.',
        ),
    }),
  )
  .max(32);
export type Ports = z.infer<typeof ports>;

/** By name. */
export const portNumbers = z.record(portName, portNumber);
export type PortNumbers = Readonly<z.infer<typeof portNumbers>>;

export function claimedNumbers(declared: Ports = []): number[] {
  return declared.flatMap(({ port }) => port ?? []);
}

export function namesToChoose(declared: Ports = []): string[] {
  return declared.flatMap(({ name, port }) => (port === undefined ? name : []));
}

/** Each port with its number, claimed or else chosen. */
export function numbered(declared: Ports = [], chosen: PortNumbers = {}): { name: string; port: number }[] {
  return declared.flatMap(({ name, port = Object.hasOwn(chosen, name) ? chosen[name] : undefined }) =>
    port === undefined ? [] : { name, port },
  );
}

const NUMBER = '([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])';

export const portRanges = z
  .array(
    z.union([
      portNumber,
      z
        .string()
        .max(16)
        .regex(
          new RegExp(`^${NUMBER}( ?- ?${NUMBER})?$`),
          'must be a port from 1 to 65535, or a range such as 8000-8100',
        ),
    ]),
  )
  .max(256);
export type PortRanges = Readonly<z.infer<typeof portRanges>>;

/** A range may be written in either order. */
export function isInRanges(port: number, ranges: PortRanges = []): boolean {
  return ranges.some((range) => {
    const ends = String(range).split('-').map(Number);
    return port >= Math.min(...ends) && port <= Math.max(...ends);
  });
}
