import { splitUnitName } from '../name.ts';
import { lastValue, parseBoolean } from '../syntax.ts';
import { continuous, type Driver, namedService } from './driver.ts';

export const socket: Driver = {
  ...continuous,
  triggers: (unitName, entries) =>
    parseBoolean(lastValue(entries, 'Socket', 'Accept') ?? 'no')
      ? `${splitUnitName(unitName).prefix}@.service`
      : namedService(unitName, entries, 'Socket', 'Service'),
};
