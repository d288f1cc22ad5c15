import { type Host, usualTarget } from '../../../systemd/host.ts';
import { RESERVED_PREFIX } from '../../../unit/compile.ts';

/**
 * Starts persistent units at boot. The usual target is ordered after all that it wants, which makes a cycle with a unit
 * for a later stage. This one is ordered after nothing.
 */
export const BOOT_TARGET = `${RESERVED_PREFIX}boot.target`;

const TEXT = `# Written by flotilla.
[Unit]
Description=Flotilla's persistent units
DefaultDependencies=no
`;

/** Keeps the target on the host for as long as a unit is linked to it. */
export async function tendBootTarget(host: Host): Promise<void> {
  const { files, folders } = host;
  const path = `${folders.persistentUnits}/${BOOT_TARGET}`;
  const wants = `${folders.persistentUnits}/${usualTarget(host)}.wants`;
  const durable = { durable: true };
  if ((await files.list(`${path}.wants`)).length > 0) {
    await files.write(path, TEXT, durable);
    await files.link(`${wants}/${BOOT_TARGET}`, `../${BOOT_TARGET}`, durable);
  } else {
    for (const each of [`${wants}/${BOOT_TARGET}`, path]) await files.remove(each, durable);
    await files.removeIfEmpty(wants);
  }
}
