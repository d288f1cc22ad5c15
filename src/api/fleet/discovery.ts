/** The API in Google's discovery format, from which fleet's clients generate their bindings. */
import { desiredState } from '../../crd/unit.ts';

const text = { type: 'string' };
const state = { ...text, enum: desiredState.options };
const listOf = ($ref: string): object => ({ type: 'array', items: { $ref } });

const PROPERTIES: Record<string, object> = {
  Machine: { id: text, primaryIP: text, metadata: { type: 'object', additionalProperties: text } },
  MachinePage: { machines: listOf('Machine'), nextPageToken: text },
  UnitOption: { section: text, name: text, value: text },
  Unit: { name: text, options: listOf('UnitOption'), desiredState: state, currentState: state, machineID: text },
  UnitPage: { units: listOf('Unit'), nextPageToken: text },
  UnitState: {
    name: text,
    hash: text,
    machineID: text,
    systemdLoadState: text,
    systemdActiveState: text,
    systemdSubState: text,
  },
  UnitStatePage: { states: listOf('UnitState'), nextPageToken: text },
};

function list(path: string, $ref: string, ...filters: string[]): object {
  const parameters = ['nextPageToken', ...filters].map((name) => [name, { ...text, location: 'query' }]);
  return { httpMethod: 'GET', path, parameters: Object.fromEntries(parameters), response: { $ref } };
}

function item(httpMethod: string, collection: string, bodies: object = {}): object {
  const parameters = { unitName: { ...text, location: 'path', required: true } };
  return { httpMethod, path: `${collection}/{unitName}`, parameters, parameterOrder: ['unitName'], ...bodies };
}

const METHODS: Record<string, Record<string, object>> = {
  Machines: { List: list('machines', 'MachinePage') },
  Units: {
    List: list('units', 'UnitPage'),
    Get: item('GET', 'units', { response: { $ref: 'Unit' } }),
    Set: item('PUT', 'units', { request: { $ref: 'Unit' } }),
    Delete: item('DELETE', 'units'),
  },
  UnitState: {
    List: list('state', 'UnitStatePage', 'unitName', 'machineID'),
    Get: item('GET', 'state', { response: { $ref: 'UnitState' } }),
  },
};

function mapValues<T>(map: Record<string, T>, convert: (value: T, key: string) => object): object {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, convert(value, key)]));
}

export const DISCOVERY = {
  kind: 'discovery#restDescription',
  discoveryVersion: 'v1',
  id: 'fleet:v1',
  name: 'schema',
  version: 'v1',
  title: "fleet's API, served by Flotilla",
  protocol: 'rest',
  // Clients replace $ENDPOINT with the address that they dialled.
  rootUrl: '$ENDPOINT/',
  baseUrl: '$ENDPOINT/fleet/v1/',
  basePath: '/fleet/v1/',
  servicePath: 'fleet/v1/',
  batchPath: 'batch',
  parameters: {},
  schemas: mapValues(PROPERTIES, (properties, id) => ({ id, type: 'object', properties })),
  resources: mapValues(METHODS, (methods, resource) => ({
    methods: mapValues(methods, (method, name) => ({ id: `fleet.${resource}.${name}`, ...method })),
  })),
};
