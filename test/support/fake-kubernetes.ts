import type { ConfigMap } from '../../src/crd/config-map.ts';
import type { Clock } from '../../src/runtime/clock.ts';
import { scoped, sleep, untilAborted } from '../../src/runtime/wait.ts';
import type { Backend, NodeFacts } from '../../src/store/backend.ts';

export interface FakePod {
  readonly node: string;
  readonly agent?: boolean;
  readonly ready?: boolean;
  /** A disruption budget forbids its eviction. */
  readonly guarded?: boolean;
}

/** The nodes, pods and ConfigMaps of a Kubernetes cluster. */
export class FakeKubernetes {
  readonly nodes = new Map<string, NodeFacts>();
  readonly configMaps = new Map<string, ConfigMap>();
  readonly pods = new Map<string, FakePod>();
  /** Hears of each taint that Flotilla takes off a node. */
  onUntaint = (_node: string, _key: string) => {};
  readonly #watchers = new Set<() => void>();

  /** Without facts, it is deleted. */
  putNode(name: string, facts?: Partial<NodeFacts>) {
    const blank = {
      labels: {},
      unschedulable: false,
      taints: [],
      ready: false,
      bootID: undefined,
      rebootCordon: false,
    };
    this.#put(this.nodes, name, facts && { ...blank, ...this.nodes.get(name), ...facts });
  }

  putConfigMap(name: string, data?: Record<string, string>) {
    this.#put(this.configMaps, name, data && { data, binary: [] });
  }

  /** Each call takes a moment on this clock, so a process that is paused or dead makes none. */
  seenBy(clock: Clock): Required<Pick<Backend, 'nodes' | 'nodeControl' | 'configMaps'>> {
    const call =
      (action) =>
      async (...args) => {
        await sleep(clock, 2, args.at(-1));
        return action(...args);
      };
    const podsOn = (name: string) => [...this.pods].filter(([, { node }]) => node === name);
    return {
      nodes: { follow: (signal) => this.#follow(this.nodes, clock, signal) },
      configMaps: { follow: (signal) => this.#follow(this.configMaps, clock, signal) },
      nodeControl: {
        get: call((name) => this.nodes.get(name)),
        agentPods: call((name) => podsOn(name).flatMap(([, { agent, ready }]) => (agent ? Boolean(ready) : []))),
        removeTaints: call((name, keys) => {
          const { taints } = this.nodes.get(name) ?? {};
          for (const { key } of taints ?? []) if (keys.includes(key)) this.onUntaint(name, key);
          if (taints) this.putNode(name, { taints: taints.filter(({ key }) => !keys.includes(key)) });
        }),
        cordon: call((name, wanted) => {
          const node = this.nodes.get(name);
          if (node && (wanted ? !node.unschedulable : node.rebootCordon))
            this.putNode(name, { unschedulable: wanted, rebootCordon: wanted });
        }),
        evictPods: call((name) => {
          // A `tolerant` one stands for a pod that has come despite the cordon.
          const pods = podsOn(name).filter(([, { agent, tolerant }]) => !agent && !tolerant);
          for (const [pod, { guarded }] of pods) if (!guarded) this.pods.delete(pod);
          return pods.length > 0
            ? `${pods.length} left; ${pods.find(([, { guarded }]) => guarded)?.[0]}: disruption budget`
            : undefined;
        }),
      },
    };
  }

  #put<T>(objects: Map<string, T>, name: string, value: T | undefined) {
    if (value) objects.set(name, value);
    else objects.delete(name);
    for (const watcher of this.#watchers) watcher();
  }

  async *#follow<T>(objects: Map<string, T>, clock: Clock, signal: AbortSignal) {
    let changed = true;
    let wake = () => {};
    const watcher = () => {
      changed = true;
      wake();
    };
    this.#watchers.add(watcher);
    try {
      for (;;) {
        await sleep(clock, 2, signal);
        changed = false;
        yield new Map(objects);
        await scoped(signal, (waiting, end) => {
          wake = () => end(undefined);
          return changed ? Promise.resolve() : untilAborted(waiting);
        });
      }
    } finally {
      this.#watchers.delete(watcher);
    }
  }
}
