/** Probes, with Kubernetes' names and defaults. */
import { headerName, headerValue } from './names.ts';
import { portNumber, ports } from './port.ts';
import { z } from './zod.ts';

export const PROBE_DEFAULTS = {
  initialDelaySeconds: 0,
  periodSeconds: 10,
  timeoutSeconds: 1,
  failureThreshold: 3,
  successThreshold: 1,
} as const;

const port = z
  .union([portNumber, z.string().min(1).max(15)])
  .describe('On 127.0.0.1: a number, a name from `ports`, or digits with `%i`, such as `808%i`.');

const header = z.strictObject({
  name: headerName.describe("The header's name."),
  value: headerValue.describe('Its value.'),
});

const count = (least: number, description: string): z.ZodOptional<z.ZodInt> =>
  z.int().min(least).max(86_400).optional().describe(description);

// Strict even in the store: a setting from a newer version must be refused, never dropped.
export const probe = z.strictObject({
  httpGet: z
    .strictObject({
      path: z.string().max(2048).optional().describe('Default `/`.'),
      port,
      scheme: z.enum(['HTTP', 'HTTPS']).optional().describe('Default `HTTP`. No certificate is checked.'),
      httpHeaders: z.array(header).max(32).optional().describe('Sent with the request.'),
    })
    .optional()
    .describe('Passes on a status from 200 to 399. No redirect is followed.'),
  tcpSocket: z.strictObject({ port }).optional().describe('Passes if the port takes a connection.'),
  exec: z
    .strictObject({
      command: z.array(z.string().max(4096)).min(1).max(64).describe('A program and its arguments, run with no shell.'),
    })
    .optional()
    .describe("Passes on exit status 0. It runs as the unit's user, with its environment."),
  initialDelaySeconds: count(0, "From the unit's becoming active to the first probe. Default 0."),
  periodSeconds: count(1, 'From one probe to the next. Default 10.'),
  timeoutSeconds: count(1, 'A probe that takes longer fails. Default 1.'),
  failureThreshold: count(1, 'So many failures in a row count. Default 3.'),
  successThreshold: count(1, 'So many passes in a row count. Default 1, which liveness must keep.'),
});
export type Probe = z.infer<typeof probe>;

export const probeFields = {
  ports: ports.optional().describe('The ports of each instance, claimed or chosen.'),
  readinessProbe: probe.optional().describe('An instance serves only while this passes. It stops nothing.'),
  livenessProbe: probe.optional().describe('An instance that fails this is restarted, with back-off.'),
};

export const probing = z.object(probeFields);
export type Probing = z.infer<typeof probing>;
