/** The endpoints in the format of Prometheus' `http_sd_configs`. */
import { AssignmentKind } from '../crd/assignment.ts';
import { MachineKind } from '../crd/machine.ts';
import { Collection } from '../store/collection.ts';
import type { Store } from '../store/store.ts';
import { allEndpoints, isMeantBy } from '../unit/endpoints.ts';
import { hostAndPort } from './endpoint.ts';
import { type Handler, HttpError, type Routes, sendJson } from './http.ts';

export function prometheusRoutes(store: Store): Routes {
  const targets: Handler = async ({ query, response, signal }) => {
    const stray = [...query.keys()].find((key) => key !== 'unit' && key !== 'port');
    if (stray !== undefined) throw new HttpError(400, 'the only parameters are unit and port');
    const [units, ports] = [query.getAll('unit'), query.getAll('port')];
    const [assignments, machines] = await Promise.all([
      new Collection(store, AssignmentKind).list({}, signal),
      new Collection(store, MachineKind).list({}, signal),
    ]);
    const groups = allEndpoints(assignments, machines)
      .filter((each) => units.length === 0 || units.some((unit) => isMeantBy(unit, each)))
      .filter(({ portName }) => ports.length === 0 || ports.includes(portName))
      .map(({ unit, instance, machine, address, portName, port }) => ({
        targets: [hostAndPort(address, port)],
        labels: {
          __meta_flotilla_unit: unit,
          __meta_flotilla_instance: instance,
          __meta_flotilla_machine: machine,
          __meta_flotilla_port_name: portName,
        },
      }));
    sendJson(response, groups);
  };
  return { '/discovery/prometheus': { methods: { GET: targets }, audience: 'programs' } };
}
