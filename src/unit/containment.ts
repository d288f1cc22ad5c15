/** Whether a unit's processes stay where a stop reaches them, as a fence needs. */
import type { Entry } from './syntax.ts';
import type { WorkloadText } from './workload.ts';

export interface Leak {
  readonly line: number;
  /** A clause that names the setting and what it does. */
  readonly cause: string;
}

/** Each setting, when its last value lets a process escape, and how. */
const SETTINGS: readonly (readonly [key: string, leaks: (value: string) => boolean, effect: string])[] = [
  ['KillMode', (value) => value === 'process' || value === 'none', 'leaves processes running after a stop'],
  ['PAMName', (value) => value !== '', 'lets pam_systemd move processes to a session, where a stop misses them'],
];

const OUTSIDE = "may run the container outside the unit's cgroup";
const ELSEWHERE =
  /(^|[\s"'])(--(cgroup-parent|pod|pod-id-file|remote|url|connection)([=\s]|$)|--cgroups[=\s](?!split))/;

const QUADLET_SETTINGS: typeof SETTINGS = [
  ['CgroupsMode', (value) => value !== '' && value !== 'split', OUTSIDE],
  ['Pod', (value) => value !== '', OUTSIDE],
];

/** Podman keeps a container in its service's cgroup, unless it is told otherwise. */
function containerLeak({ revision: { quadlet }, entries }: WorkloadText): Leak | undefined {
  if (quadlet === 'pod') return { line: 1, cause: "a pod's containers run outside the unit's cgroup" };
  if (quadlet !== 'container') return undefined;
  const flags = entries.find(({ key, value }) => /^(Podman|Global)Args$/.test(key) && ELSEWHERE.test(value));
  return flags ? { line: flags.line, cause: `${flags.key}= ${OUTSIDE}` } : leakAmong(QUADLET_SETTINGS, entries);
}

/** The setting that would let processes outlive a stop, and so defeat fencing. */
export function certainLeak(workload: WorkloadText): Leak | undefined {
  return leakAmong(SETTINGS, workload.entries) ?? containerLeak(workload);
}

function leakAmong(settings: typeof SETTINGS, entries: readonly Entry[]): Leak | undefined {
  for (const [key, leaks, effect] of settings) {
    const entry = entries.findLast((each) => each.key === key && !each.section.startsWith('X-'));
    if (entry && leaks(entry.value)) return { line: entry.line, cause: `${key}=${entry.value} ${effect}` };
  }
  return undefined;
}

/** A command that seems to hand its work to a container engine or a login session. */
export function likelyLeak(entries: readonly Entry[]): Leak | undefined {
  for (const { key, value, line } of entries.filter((each) => each.key.startsWith('ExecStart'))) {
    if (startsContainer(value)) return { line, cause: `${key} starts a container outside the unit's cgroup` };
    if (/(^|[\s/'"@+!:-])(su\s|runuser\s+(-|-l|--login)\s)/.test(value))
      return { line, cause: `${key} opens a login session outside the unit's cgroup` };
  }
  return undefined;
}

function startsContainer(command: string): boolean {
  return (
    /(^|[\s/'"@+!:-])(docker|docker-compose|podman|nerdctl|ctr|systemd-run|machinectl)\s/.test(command) &&
    /\s(run|start|up)(\s|$)|systemd-run/.test(command) &&
    !/--cgroups[= ]split/.test(command)
  );
}
