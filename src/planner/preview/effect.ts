/** What an edit does to an instance that stays where it is. */

import type { Assignment, AssignmentSpec } from '../../crd/assignment.ts';
import { isActive } from '../../crd/health.ts';
import { sameJson } from '../../crd/json.ts';
import { changeOf } from '../../unit/change.ts';
import type { ChangeAction } from '../../unit/drivers/driver.ts';
import { isTemplate } from '../../unit/name.ts';
import { isJob, type ParsedWorkload } from '../../unit/workload.ts';

export type Effect = 'restart' | 'reload' | 'remount' | 're-arm' | 'update';

export const EFFECTS: Readonly<Record<ChangeAction, Effect>> = {
  restart: 'restart',
  rerun: 'restart',
  rearm: 're-arm',
  reload: 'reload',
  remount: 'remount',
  none: 'update',
};

export const NOTHING_RESTARTS = 'nothing restarts';
export const STAGED = `${NOTHING_RESTARTS} until \`flotilla restart\``;

/** What the preview knows of the cluster. */
export interface Lookup {
  workload(revision: string, spec: AssignmentSpec): ParsedWorkload | undefined;
  /** Whether its agent tells the unit types apart. An older one restarts whatever changes. */
  hasDrivers(machine: string): boolean;
}

/** `note` adds to the planner's reason. */
export function effectOf(
  old: Assignment,
  next: AssignmentSpec,
  lookup: Lookup,
): { readonly action: Effect | 'stop'; readonly note?: string } | undefined {
  const { spec, status } = old;
  const idle = (note: string) => (spec.revision === next.revision ? undefined : { action: 'update' as const, note });
  const runs = isActive(status ?? {}) || status?.activeState === 'activating';
  if (runs && next.stop !== undefined && next.stop !== spec.stop) return { action: 'stop' };
  const workload = lookup.workload(next.revision, next);
  // The process may lag behind a staged revision.
  const { digest, fingerprint } = lookup.workload((spec.staged && status?.revision) || spec.revision, spec) ?? {};
  const running = { digest, fingerprint, restart: spec.restart, reload: spec.reload };
  const hasDrivers = lookup.hasDrivers(next.machine);
  const change = workload && changeOf(running, hasDrivers ? next : { ...next, reload: undefined }, workload);
  // A delivered template's open connections run on.
  if (!change || isTemplate(next.unitName)) return idle(NOTHING_RESTARTS);
  if (change.staged) return idle(STAGED);
  // A unit that is only loaded is affected too, if its trigger has started it. A job is then left to finish.
  if (next.desiredState !== 'launched' && !isUp(old, workload)) return idle(NOTHING_RESTARTS);
  const action = EFFECTS[change.action];
  if (action !== 'restart' && !hasDrivers) return { action: 'restart', note: 'its agent is too old to do less' };
  return action === 'update' ? idle(NOTHING_RESTARTS) : { action };
}

/** The artifacts, secrets and host files that are new to the instance. A preview cannot tell whether they can be had. */
export function needsOf(old: AssignmentSpec | undefined, next: AssignmentSpec, lookup: Lookup): string | undefined {
  const to = old?.revision === next.revision ? undefined : lookup.workload(next.revision, next)?.revision;
  if (!to) return undefined;
  const from = old && lookup.workload(old.revision, old)?.revision;
  if (!to.artifacts && !to.secrets && !to.hostFiles && !from?.hostFiles) return undefined;
  const added = (field: 'artifacts' | 'secrets' | 'hostFiles', noun: string): string[] =>
    Object.entries(to[field] ?? {}).flatMap(([name, each]) =>
      sameJson(each, from?.[field]?.[name]) ? [] : `${noun} ${name}`,
    );
  const needs = [...added('artifacts', 'the artifact'), ...added('secrets', 'the secret')];
  const dropped = Object.keys(from?.hostFiles ?? {}).filter((path) => !to.hostFiles?.[path]);
  const notes = [
    ...(needs.length > 0 ? [`needs ${needs.join(', ')}`] : []),
    ...added('hostFiles', 'writes'),
    ...dropped.map((path) => `gives up ${path}`),
  ];
  return notes.join('; ') || undefined;
}

/** Whether it has a process, or the like, that lasts. */
export function isUp({ spec, status }: Assignment, workload: ParsedWorkload): boolean {
  return !isJob(workload) && (spec.desiredState === 'launched' || isActive(status ?? {}));
}
