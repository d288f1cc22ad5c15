import { continuous, type Driver, namedService, valuesOf } from './driver.ts';

function trigger(section: string): Driver {
  return {
    ...continuous,
    onChange: 'rearm',
    aspects: ({ settings }) => ({ fixed: valuesOf(settings, section) }),
    triggers: (unitName, entries) => namedService(unitName, entries, section, 'Unit'),
  };
}

export const timer = trigger('Timer');

export const path = trigger('Path');
