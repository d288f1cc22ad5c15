import { type Entry, lastValue, parseBoolean } from '../syntax.ts';
import { continuous, type Driver } from './driver.ts';

export const service: Driver = continuous;

export const job: Driver = { ...continuous, lifetime: 'once', onChange: 'rerun' };

/** A job is a oneshot that does not stay active. With RemainAfterExit=yes it is set-up instead. */
export function definesJob(entries: readonly Entry[]): boolean {
  return (
    lastValue(entries, 'Service', 'Type') === 'oneshot' &&
    !parseBoolean(lastValue(entries, 'Service', 'RemainAfterExit') ?? 'no')
  );
}
