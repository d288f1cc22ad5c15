import { continuous, type Driver, namedService } from './driver.ts';

export const timer: Driver = {
  ...continuous,
  triggers: (unitName, entries) => namedService(unitName, entries, 'Timer', 'Unit'),
};

export const path: Driver = {
  ...continuous,
  triggers: (unitName, entries) => namedService(unitName, entries, 'Path', 'Unit'),
};
