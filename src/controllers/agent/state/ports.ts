/** Chooses the ports that a Unit leaves open. */
import { sha256 } from '../../../crd/json.ts';
import { CHOSEN_PORTS, isInRanges, type PortNumbers, type PortRanges } from '../../../crd/port.ts';
import { isBetweenRestarts, isUp, type UnitState } from '../../../systemd/systemd.ts';

export interface PortChoice {
  readonly names: readonly string[];
  /** What it has had on this machine. */
  readonly before: PortNumbers;
  /** It has a process, which may well be what holds those. */
  readonly running: boolean;
  /** What listens on the host, and what units claim or have been given. */
  readonly taken: ReadonlySet<number>;
  readonly reserved: PortRanges | undefined;
  /** Machines that share a network must not all begin at the same port. */
  readonly seed: string;
}

const COUNT = CHOSEN_PORTS.last - CHOSEN_PORTS.first + 1;

/** Undefined if too few are free. */
export function choosePorts({ names, before, running, taken, reserved, seed }: PortChoice): PortNumbers | undefined {
  const given = new Set<number>();
  const isFree = (port: number): boolean =>
    port >= CHOSEN_PORTS.first &&
    port <= CHOSEN_PORTS.last &&
    !taken.has(port) &&
    !given.has(port) &&
    !isInRanges(port, reserved);
  const chosen = new Map<string, number>();
  for (const [name, port] of Object.entries(before)) {
    if (!names.includes(name) || !(running || isFree(port))) continue;
    chosen.set(name, port);
    given.add(port);
  }
  for (const name of names.filter((each) => !chosen.has(each))) {
    const start = Number.parseInt(sha256(`${seed}/${name}`).slice(0, 8), 16);
    const nth = (step: number): number => CHOSEN_PORTS.first + ((start + step) % COUNT);
    let step = 0;
    while (step < COUNT && !isFree(nth(step))) step++;
    if (step === COUNT) return undefined;
    chosen.set(name, nth(step));
    given.add(nth(step));
  }
  return Object.fromEntries(chosen);
}

/** Whether whatever listens on its ports must be somebody else. */
export function hasNoProcess(state: UnitState): boolean {
  return state.job === '' && (!isUp(state) || isBetweenRestarts(state));
}
