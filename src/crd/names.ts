import { LIMITS } from './limits.ts';
import { z } from './zod.ts';

/** Safe as the last part of a path, and in a line of a unit file. */
export const fileName = z
  .string()
  .min(1)
  .max(LIMITS.nameLength)
  .regex(
    /^[A-Za-z0-9_][A-Za-z0-9_.-]*$/,
    'must be a plain file name: letters, digits and _.-, not starting with . or -',
  );

export const headerName = z
  .string()
  .max(255)
  .regex(/^[-A-Za-z0-9_]+$/, 'may hold only letters, digits, "-" and "_"');

export const headerValue = z
  .string()
  .max(4096)
  .regex(/^[ -~]*$/, 'may hold only printable ASCII');
