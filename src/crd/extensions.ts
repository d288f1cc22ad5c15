import { artifacts } from './artifact.ts';
import { dropInFile } from './drop-in.ts';
import { endpointsFiles } from './endpoint.ts';
import { hostFiles } from './host-file.ts';
import { probeFields } from './probe.ts';
import { secrets } from './secret.ts';
import type { z } from './zod.ts';

/**
 * The Workload's fields beyond those of store format 1, as optional schemas. A field that is listed here is part of a
 * Unit's spec and of its Revision. Once a Unit uses it, it is also in the revision's name, the run digest, the
 * signature and the host's record, and only programs that report it as a feature handle that Unit.
 */
export const EXTENSIONS = {
  ...probeFields,
  artifacts: artifacts
    .optional()
    .describe('Downloads at `%S/flotilla/artifacts/%n/NAME`, readable by all. They are checked before anything stops.'),
  secrets: secrets
    .optional()
    .describe('systemd credentials at `$CREDENTIALS_DIRECTORY/NAME`. Each has one source. A new value is a rollout.'),
  endpoints: endpointsFiles
    .optional()
    .describe(
      'Files at `%S/flotilla/endpoints/%n/NAME` with a line for each serving instance. A change reloads the unit.',
    ),
  hostFiles: hostFiles
    .optional()
    .describe('Files at absolute paths on the host. They are repaired on drift, and go with the instance.'),
  dropIn: dropInFile
    .optional()
    .describe("Makes `content` a drop-in of this name for `unitName`, which is a unit of the host's own."),
} satisfies z.ZodRawShape;
