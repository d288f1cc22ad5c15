/** What a Unit's endpoints come to as EndpointSlices. */
import { BlockList, isIP } from 'node:net';
import type { ServiceFacts, Slice } from '../../store/backend.ts';
import type { Endpoint } from '../../unit/endpoints.ts';

const ENDPOINTS_PER_SLICE = 1000;

/** The API server refuses a whole slice for one of these. */
const UNROUTABLE = new BlockList();
UNROUTABLE.addSubnet('127.0.0.0', 8);
UNROUTABLE.addSubnet('169.254.0.0', 16);
UNROUTABLE.addAddress('::1', 'ipv6');
UNROUTABLE.addSubnet('fe80::', 10, 'ipv6');

function addressTypeOf(address: string): Slice['addressType'] | undefined {
  const version = isIP(address);
  if (version === 0 || UNROUTABLE.check(address, version === 4 ? 'ipv4' : 'ipv6')) return undefined;
  return version === 4 ? 'IPv4' : 'IPv6';
}

/** Ports belong to a whole slice, so instances with different numbers get different slices. */
export function slicesOf(service: ServiceFacts, endpoints: readonly Endpoint[]): Slice[] {
  const instances = new Map<string, Endpoint[]>();
  for (const endpoint of endpoints) {
    const key = `${endpoint.instance}/${endpoint.machine}`;
    instances.set(key, [...(instances.get(key) ?? []), endpoint]);
  }
  const groups = new Map<string, Omit<Slice, 'part'> & { addresses: string[] }>();
  for (const own of instances.values()) {
    const address = own[0]?.address ?? '';
    const addressType = addressTypeOf(address);
    const ports = portsOf(service, own);
    if (!addressType || ports.length === 0) continue;
    const key = JSON.stringify([addressType, ports]);
    const group = groups.get(key) ?? { addressType, ports, addresses: [] };
    groups.set(key, group);
    group.addresses.push(address);
  }
  return [...groups.values()].flatMap(({ addresses, ...shared }) =>
    Array.from({ length: Math.ceil(addresses.length / ENDPOINTS_PER_SLICE) }, (_, part) => ({
      ...shared,
      part,
      addresses: addresses.slice(part * ENDPOINTS_PER_SLICE, (part + 1) * ENDPOINTS_PER_SLICE),
    })),
  );
}

/** By the `targetPort`. Without one, which the API server stores as `port`, by its own name or as the only two. */
function portsOf({ ports }: ServiceFacts, own: readonly Endpoint[]): Slice['ports'] {
  return ports.flatMap(({ name, protocol, port: exposed, targetPort }) => {
    const targeted = own.find(({ portName, port }) => portName === targetPort || port === targetPort);
    const lone = ports.length === 1 && own.length === 1 ? own[0] : undefined;
    const implied = targetPort === exposed ? (own.find(({ portName }) => portName === name) ?? lone) : undefined;
    const port = (targeted ?? implied)?.port;
    return port === undefined ? [] : { name, protocol, port };
  });
}
