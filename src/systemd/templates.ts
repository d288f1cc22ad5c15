/** systemd knows no unit by a template's own name, so that name stands for its instances. */
import { RESERVED_PREFIX } from '../unit/compile.ts';
import { instanceName, isTemplate } from '../unit/name.ts';
import type { UnitState } from './systemd.ts';
import type { Row } from './unit-log.ts';

/** For a template, an instance that never runs. It shows how the file loads. */
export function askable(name: string): string {
  return isTemplate(name) ? instanceName(name, `${RESERVED_PREFIX}sample`) : name;
}

export function templateState(template: string, sample: UnitState, instances: readonly Row[]): UnitState {
  const state = { ...sample, id: sample.id === askable(template) ? template : sample.id };
  if (instances.length === 0) return state;
  const job = instances.some((each) => each.job === 'stop') ? 'stop' : '';
  const [first = ''] = instances.map(({ id }) => id).sort();
  return { ...state, activeState: 'active', subState: 'running', job, invocationID: first };
}
