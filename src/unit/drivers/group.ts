import { type Driver, inPlace } from './driver.ts';

/** Its restart would only restart its members, the host's own among them. */
export const slice: Driver = { ...inPlace, onRestartRequest: 'none' };

export const target: Driver = inPlace;
