import { type Assignment, isRetired } from '../../../crd/assignment.ts';
import { messageOf } from '../../../crd/errors.ts';
import { claimedNumbers, namesToChoose, type PortNumbers } from '../../../crd/port.ts';
import type { RevisionSpec } from '../../../crd/revision.ts';
import { choosePorts, hasNoProcess } from '../state/ports.ts';
import { pending, type StatusUpdate } from '../state/reasons.ts';
import { nameOf } from '../state/records.ts';
import type { PassParts, UnitSync } from './unit-sync.ts';

const NONE_FREE = pending('WaitingForPort', 'every port from 20000 to 29999 is taken or reserved');
const UNSURVEYED = pending('WaitingForPort', 'its ports are being chosen');

/** Which ports the host has in use, for one pass. It is asked only if a unit of that pass has a choice to make. */
export class PortSurvey {
  readonly #parts: PassParts;
  #bound: ReadonlySet<number> | undefined;
  /** By unit, in this pass. */
  readonly #given = new Map<string, number[]>();
  #problem: StatusUpdate | undefined;
  /** The units that had no process both before and after the look. */
  readonly #vacant = new Set<string>();

  constructor(parts: PassParts) {
    this.#parts = parts;
  }

  async take(syncs: readonly UnitSync[], signal: AbortSignal): Promise<void> {
    const { host, records, permissions } = this.#parts;
    if (permissions.authority === 'none') return;
    const idle = syncs.filter(({ name, state }) => records.get(name)?.ports && hasNoProcess(state));
    if (idle.length === 0 && !syncs.some(({ name }) => this.#lacksPort(name))) return;
    try {
      const bound = await host.boundPorts(signal);
      const after = await host.systemd.states(
        idle.map(({ name }) => name),
        signal,
      );
      for (const { name, state } of idle) {
        const now = after.get(name);
        if (now && hasNoProcess(now) && now.invocationID === state.invocationID) this.#vacant.add(name);
      }
      this.#bound = bound;
    } catch (error) {
      this.#problem = pending('WaitingForPort', messageOf(error));
    }
  }

  /** The unit's ports from now on. Those of the revision that it has are kept too, since its process may use them. */
  choose(
    { spec, status }: Assignment,
    revision: RevisionSpec,
  ): { readonly ports: PortNumbers | undefined } | StatusUpdate {
    const { records, host, machine } = this.#parts;
    const { unitName } = spec;
    const record = records.get(unitName);
    const names = [
      ...new Set(
        [revision.ports, record?.revision.ports, record?.vitals?.ports].flatMap((each) => namesToChoose(each)),
      ),
    ];
    if (names.length === 0) return { ports: undefined };
    const before = record ? (record.ports ?? {}) : (status?.ports ?? {});
    const running = record !== undefined && !this.#vacant.has(unitName);
    const complete = record !== undefined && names.every((name) => Object.hasOwn(before, name));
    const own = machine();
    if (complete && (running || !own)) return { ports: before };
    if (!this.#bound || !own) return this.#problem ?? UNSURVEYED;
    const taken = new Set([...this.#bound, ...this.#ofOthers(unitName), ...claimedNumbers(revision.ports)]);
    const seed = `${host.machineID}/${unitName}`;
    const ports = choosePorts({ names, before, running, taken, reserved: own.spec.reserved?.ports, seed });
    if (!ports) return complete ? { ports: before } : NONE_FREE;
    this.#given.set(unitName, Object.values(ports));
    return { ports };
  }

  #lacksPort(name: string): boolean {
    const { records, assignments, revisions } = this.#parts;
    const record = records.get(name);
    const assignment = assignments.inCharge(name, record);
    const workload = assignment && !isRetired(assignment) ? revisions.workload(assignment) : undefined;
    if (!workload || 'outcome' in workload) return false;
    return namesToChoose(workload.revision.ports).some((each) => !Object.hasOwn(record?.ports ?? {}, each));
  }

  /** After a boot, only their statuses tell of the ports that units are about to take again. */
  #ofOthers(unitName: string): number[] {
    const { records, assignments } = this.#parts;
    return [
      ...[...this.#given].flatMap(([name, ports]) => (name === unitName ? [] : ports)),
      ...records.all().flatMap((each) => (nameOf(each) === unitName ? [] : Object.values(each.ports ?? {}))),
      ...assignments
        .all()
        .flatMap(({ spec, status }) =>
          spec.unitName === unitName ? [] : [...(spec.ports ?? []), ...Object.values(status?.ports ?? {})],
        ),
    ];
  }
}
