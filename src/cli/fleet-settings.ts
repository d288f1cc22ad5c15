import { stringify } from 'yaml';
import { resolveSettings } from '../config/resolve.ts';
import { nameOf, SETTING_GROUPS } from '../config/table.ts';
import { settingsOfEnvironment, settingsOfFile, translate } from '../fleet/settings.ts';
import { loadFiles } from '../input/files.ts';
import { Report } from '../input/problems.ts';
import { inform } from './terminal.ts';

/** A file for `--config` from fleet's files and variables. As in fleet, the variables win. */
export async function convertFleetSettings(paths: readonly string[]): Promise<string> {
  const report = new Report();
  const files = await loadFiles(paths, {}, report);
  report.throwIfAny();
  const { settings, notes } = translate([
    ...files.flatMap(({ path, text }) => settingsOfFile(path, text)),
    ...settingsOfEnvironment(process.env),
  ]);
  // What a daemon would refuse is refused now, with the line of fleet's file.
  for (const group of Object.values(SETTING_GROUPS)) {
    resolveSettings(group, [
      (key) => {
        const given = settings.get(nameOf(key));
        return given && { raw: given.value, origin: given.origin };
      },
    ]);
  }
  for (const note of notes) inform(`note: ${note}`);
  if (settings.has('etcd-password')) inform('note: the output holds a password; let only root read it');
  const values = new Map([...settings].map(([name, { value }]) => [name, value]));
  return stringify(values, { schema: 'failsafe', lineWidth: 0 });
}
