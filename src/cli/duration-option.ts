import { InvalidArgumentError, Option } from 'commander';
import { milliseconds } from '../config/values.ts';
import { messageOf } from '../crd/errors.ts';

/** An option such as `--timeout 5m`, whose value is in milliseconds. */
export function durationOption(flag: string, description: string, fallback: string): Option {
  return new Option(`${flag} <duration>`, description)
    .argParser(argumentOf(milliseconds))
    .default(milliseconds(fallback), fallback);
}

/** Makes a reader of settings one of an option's argument. */
export function argumentOf<T>(read: (text: string) => T): (text: string) => T {
  return (text) => {
    try {
      return read(text);
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };
}
