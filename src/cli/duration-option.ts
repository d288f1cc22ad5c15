import { InvalidArgumentError, Option } from 'commander';
import { milliseconds } from '../config/values.ts';
import { messageOf } from '../crd/errors.ts';

/** An option such as `--timeout 5m`, whose value is in milliseconds. */
export function durationOption(flag: string, description: string, fallback: string): Option {
  return new Option(`${flag} <duration>`, description).argParser(parse).default(parse(fallback), fallback);
}

function parse(text: string): number {
  try {
    return milliseconds(text);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}
