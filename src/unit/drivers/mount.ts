import { continuous, type Driver, sibling } from './driver.ts';

export const mount: Driver = continuous;

export const automount: Driver = { ...continuous, triggers: (unitName) => sibling(unitName, 'mount') };
