import { lastValue } from '../syntax.ts';
import { continuous, type Driver, inPlace, sibling, valuesOf } from './driver.ts';

/** These choose what is mounted, so a remount cannot change them. */
const SOURCE_OPTION = /^(r?bind$|subvol(id)?=|(lower|upper|work)dir\+?=|loop(=|$)|offset=)/;

export const mount: Driver = {
  ...continuous,
  onSoftChange: 'remount',
  aspects: ({ settings }) => {
    const [what, where, type, options = ''] = ['What', 'Where', 'Type', 'Options'].map((key) =>
      lastValue(settings, 'Mount', key),
    );
    return {
      fixed: [
        what,
        where,
        type,
        options
          .split(',')
          .filter((each) => SOURCE_OPTION.test(each))
          .sort(),
      ],
      soft: options,
    };
  },
};

/** Its restart would unmount what it has mounted. */
export const automount: Driver = { ...inPlace, triggers: (unitName) => sibling(unitName, 'mount') };

export const swap: Driver = { ...continuous, aspects: ({ settings }) => ({ fixed: valuesOf(settings, 'Swap') }) };
