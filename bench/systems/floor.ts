import { join } from 'node:path';
import { AGENT_UNIT } from '../../test/support/cluster-machine.ts';
import { eventually } from '../../test/support/eventually.ts';
import { freePort } from '../../test/support/ports.ts';
import { http } from '../measure.ts';
import { bareWorkers, type Defer, type System } from './system.ts';

/** Bare systemd behind an HTTP server on each worker. Services go round the workers in turn. */
export async function startFloor(defer: Defer): Promise<System> {
  const { service, workers } = await bareWorkers(defer);
  const ports = await Promise.all(
    workers.map(async (worker) => {
      const port = await freePort();
      await worker.exec(
        'systemd-run',
        `--unit=${AGENT_UNIT}`,
        process.execPath,
        join(import.meta.dirname, 'floor-server.js'),
        String(port),
      );
      await eventually(() => http(port, 'GET', '/'));
      return port;
    }),
  );
  let submitted = 0;
  return {
    service,
    workers,
    control: {},
    submit: (name) =>
      http(ports[submitted++ % ports.length], 'PUT', '/', {
        name: `${name}.service`,
        content: `[Service]\nExecStart=${service.script} ${name}\n`,
      }),
  };
}
