import { RESTARTING } from '../../crd/annotations.ts';
import { messageOf } from '../../crd/errors.ts';
import type { Lease } from '../../crd/lease.ts';
import { isMachineReady, isSameBoot, type Machine } from '../../crd/machine.ts';
import type { Context } from '../../runtime/context.ts';
import { withTimeout } from '../../runtime/wait.ts';
import type { NodeControl } from '../../store/backend.ts';

/** A failover waits no longer for Kubernetes' word. */
const ANSWER_MS = 2000;

/** What a Kubernetes node can say of a machine that its agent cannot. */
export class NodeWitness {
  readonly #control: NodeControl | undefined;
  readonly #context: Context;
  readonly #honorTaints: boolean;

  constructor(control: NodeControl | undefined, context: Context, honorTaints = false) {
    this.#control = control;
    this.#context = context;
    this.#honorTaints = honorTaints;
  }

  /** A node stays Ready for most of a minute after its host has died, but then its agent's pod still looks ready too. */
  async isOnlyAgentDown(machine: Machine | undefined, lease: Lease, signal: AbortSignal): Promise<boolean> {
    if (!machine || !(await this.isUp(machine, signal))) return false;
    const pods = await this.#ask(machine, signal, (control, name, asking) => control.agentPods(name, asking));
    // A pod that was stopped in order may have no successor.
    return pods?.length ? !pods.includes(true) : lease.metadata.annotations?.[RESTARTING] !== undefined;
  }

  /** Whether its node is Ready, in the boot that the agent last saw. Undefined if Kubernetes does not answer. */
  async isUp(machine: Machine | undefined, signal: AbortSignal): Promise<boolean | undefined> {
    if (!this.#control || !machine?.status?.node) return false;
    return this.#ask(machine, signal, async (control, name, asking) => {
      const node = await control.get(name, asking);
      return node?.ready === true && isSameBoot(machine.status?.agent?.bootID, node.bootID);
    });
  }

  /** Whether a newcomer has a node whose taints are not in its status yet. */
  async awaitsTaints(machine: Machine, signal: AbortSignal): Promise<boolean> {
    if (!this.#honorTaints || machine.status?.node || isMachineReady(machine)) return false;
    return (await this.#control?.get(machine.metadata.name, signal)) !== undefined;
  }

  async #ask<T>(
    { metadata: { name } }: Machine,
    signal: AbortSignal,
    question: (control: NodeControl, name: string, asking: AbortSignal) => Promise<T>,
  ): Promise<T | undefined> {
    const { clock, log } = this.#context;
    const control = this.#control;
    try {
      return control && (await withTimeout(clock, ANSWER_MS, signal, (asking) => question(control, name, asking)));
    } catch (error) {
      signal.throwIfAborted();
      log.warn({ machine: name, error: messageOf(error) }, 'cannot ask Kubernetes about a silent machine');
      return undefined;
    }
  }
}
