import { targetOf } from '../../../crd/drop-in.ts';
import { sortedEntries } from '../../../crd/json.ts';
import type { RevisionSpec } from '../../../crd/revision.ts';
import type { Folders, OwnedFile } from '../../../systemd/host.ts';

/** On disk, so that the unit has it from the start of a boot. */
export function dropInPath(name: string, { persistentUnits }: Folders): string {
  return `${persistentUnits}/${name}`;
}

/** A drop-in and all its files are one set, which changes and is undone as a whole. The drop-in itself comes last. */
export function ownedFiles(
  { unitName, content, files, hostFiles, dropIn }: RevisionSpec,
  folders: Folders,
): OwnedFile[] {
  const declared = sortedEntries(hostFiles).map(([path, file]) => ({ ...file, path }));
  if (!dropIn) return declared;
  const folder = `${folders.delivered}/${targetOf(unitName)}`;
  return [
    ...declared,
    ...sortedEntries(files).map(([file, text]) => ({ path: `${folder}/${file}`, content: text, mode: '0600' })),
    { path: dropInPath(unitName, folders), content },
  ];
}
