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

/** The daemon reload alone moves its watches. */
export const path: Driver = { ...trigger('Path'), mayOverwrite: () => true };
