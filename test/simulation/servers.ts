/** Agents that reach the store through two servers: the real adapter and gateway, with a simulated wire between them. */
import { setMaxListeners } from 'node:events';
import { Gateway } from '../../src/api/objects/gateway.ts';
import { CREDENTIAL, TOKEN } from '../../src/crd/annotations.ts';
import { sha256 } from '../../src/crd/json.ts';
import { LeaseKind } from '../../src/crd/lease.ts';
import { draft } from '../../src/crd/resource.ts';
import { credentialOn, formatToken, parseToken, tokenLeaseName } from '../../src/crd/token.ts';
import { sleep, untilAborted } from '../../src/runtime/wait.ts';
import { abortable, NEVER } from '../../src/store/abortable.ts';
import { backendOver } from '../../src/store/http/open.ts';
import { type Call, call as callSchema } from '../../src/store/http/protocol.ts';
import { NotSent, type ServerLink } from '../../src/store/http/server-link.ts';
import { isStoreError, StoreError } from '../../src/store/store.ts';
import type { Host } from '../../src/systemd/host.ts';
import type { SimulatedProcess } from './process.ts';
import type { World } from './world.ts';

const SECRET = '0'.repeat(64);
const overTheWire = (value) => JSON.parse(JSON.stringify(value));

export class SimulatedServers {
  readonly processes: SimulatedProcess[] = [];
  /** Hear of each value that a machine is sent, and of each refusal. */
  readonly onSent: ((machine: string, value: unknown) => void)[] = [];
  readonly onDenied: ((machine: string, call: Call, error: Error) => void)[] = [];
  /** The credential that each machine last used. */
  readonly tokens = new Map<string, string>();
  readonly #world: World;
  readonly #running: { gateway: Gateway; stopped: AbortSignal }[] = [];

  constructor(world: World) {
    this.#world = world;
    for (const index of [0, 1]) this.start(index);
  }

  start(index: number) {
    const process = this.#world.spawn(`server-${index}`);
    this.processes[index] = process;
    process.start(
      (stopped) => {
        setMaxListeners(0, stopped);
        this.#running[index] = { gateway: new Gateway(process.link, process.context, stopped), stopped };
        return untilAborted(stopped);
      },
      (error) => this.#world.violate(`server ${index} crashed: ${error}`),
    );
  }

  /** The store as the agent in this process has it. */
  async storeFor(machine: string, process: SimulatedProcess, { files, folders, machineID }: Host) {
    const links = [0, 1].map((index) => this.#link(index, machine, process));
    const readToken = () => this.#handOutToken(machine, machineID);
    const { store, servers } = await backendOver('the servers', links, {
      readToken,
      timers: process.context.clock,
      timeoutMs: 5000,
    });
    const path = `${folders.state}/credential.json`;
    const save = (text) => files.write(path, text, { secret: true, durable: true });
    await servers.actAsMachine({ machine, machineID, load: () => files.read(path), save });
    return store;
  }

  /** What a server answers. One that is killed breaks off. */
  async *answer(index: number, call: Call, token: string, signal: AbortSignal) {
    const { gateway, stopped } = this.#running[index];
    if (stopped.aborted) throw new NotSent('the connection was refused');
    const ended = new AbortController();
    const end = () => ended.abort(new StoreError('Unavailable', 'the connection ended'));
    for (const each of [signal, stopped]) each.addEventListener('abort', end);
    try {
      const admission = await gateway.admit(parseToken(token), ended.signal);
      for await (const value of gateway.answer(admission, callSchema.parse(overTheWire(call)), ended.signal)) {
        ended.signal.throwIfAborted();
        yield overTheWire(value);
      }
    } catch (error) {
      signal.throwIfAborted();
      throw ended.signal.aborted ? ended.signal.reason : error;
    } finally {
      for (const each of [signal, stopped]) each.removeEventListener('abort', end);
    }
  }

  async ask(index: number, call: Call, token: string) {
    const values = [];
    for await (const value of this.answer(index, call, token, new AbortController().signal)) values.push(value);
    return values;
  }

  #link(index: number, machine: string, { link, context }: SimulatedProcess): ServerLink {
    const servers = this;
    return {
      async *send(call, token, signal) {
        if (call.op !== 'join') servers.tokens.set(machine, token);
        const ask = () => servers.ask(index, call, token);
        const reads = ['identity', 'get', 'list'].includes(call.op);
        try {
          if (call.op === 'watch') await sleep(context.clock, 0, signal);
          const values =
            call.op === 'watch'
              ? link.carryAll(call.kind, servers.answer(index, call, token, signal), signal)
              : await abortable(reads ? link.carry(signal, ask) : link.carryWrite(signal, ask), signal);
          for await (const value of values) {
            for (const listener of servers.onSent) listener(machine, value);
            yield value;
          }
        } catch (error) {
          if (isStoreError(error, 'Denied')) for (const listener of servers.onDenied) listener(machine, call, error);
          throw error;
        }
      },
      close() {},
    };
  }

  /** The operator's part, as the manual has it, after a lost store or a reinstalled host too. */
  async #handOutToken(machine: string, machineID: string) {
    const world = this.#world;
    // The first agents start while the world is being built.
    await undefined;
    const name = `for-${machine}`;
    const metadata = world.machines.get(machine)?.options.pinned;
    if (!world.store.peek('Lease', tokenLeaseName(name))) {
      const annotations = { [TOKEN]: JSON.stringify({ role: 'join', sha256: sha256(SECRET), machine, metadata }) };
      await world.store.create(draft(LeaseKind, { name: tokenLeaseName(name), annotations }, {}), NEVER);
    }
    const stored = world.store.peek('Machine', machine);
    if ((credentialOn(stored)?.machineID ?? machineID) !== machineID) {
      const { [CREDENTIAL]: _, ...annotations } = stored.metadata.annotations;
      await world.store.update(stored, { annotations }, NEVER);
    }
    return formatToken({ role: 'join', authority: undefined, secret: SECRET, name });
  }
}
