import { type Entry, lastValue, parseBoolean } from '../syntax.ts';
import { continuous, type Driver, namedService, valuesOf } from './driver.ts';

function trigger(section: string): Driver {
  return {
    ...continuous,
    onChange: 'rearm',
    aspects: ({ settings }) => ({ fixed: valuesOf(settings, section) }),
    triggers: (unitName, entries) => namedService(unitName, entries, section, 'Unit'),
  };
}

/** A timer that reads a new schedule while it is active fires for the ticks that it would have had. */
export const timer = trigger('Timer');

/** The daemon reload alone moves its watches, but only a start makes its folders. */
export const path: Driver = {
  ...trigger('Path'),
  mayOverwrite: (_, to) => !parseBoolean(lastValue(to, 'Path', 'MakeDirectory') ?? 'no'),
};

export function isPersistent(entries: readonly Entry[]): boolean {
  return parseBoolean(lastValue(entries, 'Timer', 'Persistent') ?? 'no') === true;
}
