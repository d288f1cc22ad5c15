import { randomBytes } from 'node:crypto';
import { deferred, run } from './process.ts';

/** A name that no other test, in this checkout or another, is using. */
export function uniqueName(prefix: string): string {
  return `${prefix}-${randomBytes(4).toString('hex')}`;
}

/** The command, run in a network namespace. */
export function inNamespace(netns: string, command: readonly string[]): string[] {
  return ['nsenter', `--net=/run/netns/${netns}`, ...command];
}

export interface Port {
  netns: string;
  address: string;
}

/**
 * A network with no link to this machine's: a namespace that holds a bridge, and a namespace for each port on it.
 * Every such network has the same addresses, and any TCP port is free.
 */
export class Network implements Port {
  readonly netns: string;
  readonly address: string;
  readonly #removals: (() => Promise<void>)[] = [];
  #ports = 0;

  /** With arguments, it stands for a namespace that exists already, and has no bridge. */
  constructor(netns = uniqueName('flotilla'), address = '10.77.0.1') {
    this.netns = netns;
    this.address = address;
  }

  static async create(): Promise<Network> {
    const network = new Network();
    await network.#addNamespace(network.netns);
    await ip(network.netns, ['link add hub type bridge', `addr add ${network.address}/24 dev hub`, 'link set hub up']);
    return network;
  }

  /** A new namespace, plugged into the bridge. */
  async addPort(): Promise<Port> {
    const number = 10 + ++this.#ports;
    const port = { netns: `${this.netns}-${number}`, address: `10.77.0.${number}` };
    await this.#addNamespace(port.netns);
    await ip(this.netns, [
      `link add port${number} type veth peer name eth0 netns ${port.netns}`,
      `link set port${number} master hub up`,
    ]);
    await ip(port.netns, [`addr add ${port.address}/24 dev eth0`, 'link set eth0 up']);
    return port;
  }

  /** Drops a port's packets in both directions. No connection is closed, so neither end is told. */
  async cut({ netns }: Port): Promise<void> {
    if (netns === this.netns) throw new Error('only a port of its own can be cut off');
    const input = `table inet cut {
      chain in { type filter hook input priority 0; iifname "eth0" drop; }
      chain out { type filter hook postrouting priority 0; oifname "eth0" drop; }
    }\n`;
    await run(inNamespace(netns, ['nft', '-f', '-']), { input });
  }

  async heal({ netns }: Port): Promise<void> {
    await run(inNamespace(netns, ['nft', 'flush', 'ruleset']));
  }

  async remove(): Promise<void> {
    await Promise.all(this.#removals.splice(0).map((remove) => remove()));
  }

  async #addNamespace(netns: string): Promise<void> {
    await run(['ip', 'netns', 'add', netns]);
    this.#removals.push(deferred(['ip', 'netns', 'delete', netns]));
    await ip(netns, ['link set lo up']);
  }
}

async function ip(netns: string, commands: readonly string[]): Promise<void> {
  await run(inNamespace(netns, ['ip', '-batch', '-']), { input: `${commands.join('\n')}\n` });
}
