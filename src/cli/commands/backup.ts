import { resolve } from 'node:path';
import type { Command } from 'commander';
import { usageError } from '../../config/exit.ts';
import { backUp } from '../../store/sqlite/backup.ts';
import { addStoreOptions } from '../connect.ts';
import { embeddedStoreOf, interruptibly } from '../embedded-store.ts';
import { oneLine, print } from '../terminal.ts';
import { counted } from '../views/text.ts';

const EXPORT = '`flotilla export --sources --bindings`';

export function define(command: Command): void {
  addStoreOptions(command)
    .description('Copy the embedded store to a new file, while it is in use. The copy is itself a store.')
    .argument('<file>', 'where to write it; nothing may be there yet')
    .action(async (file: string) => {
      if (/^-?$|\/$/.test(file)) throw usageError(`give the name of a new file, not ${JSON.stringify(file)}`);
      const { path, timeoutMs } = await embeddedStoreOf(command, {
        etcd: `use \`etcdctl snapshot save\`, or ${EXPORT}`,
        kubernetes: `use the cluster's own backups, or ${EXPORT}`,
      });
      const count = await interruptibly((signal) => backUp(path, resolve(file), timeoutMs, signal));
      print(oneLine(`backed up ${counted(count, 'object')} of sqlite:${path} to ${file}`));
    });
}
