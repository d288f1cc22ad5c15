import { randomBytes } from 'node:crypto';
import { type Command, Option } from 'commander';
import { usageError } from '../../config/exit.ts';
import { lifetime, machineName, pairs } from '../../config/values.ts';
import { TOKEN } from '../../crd/annotations.ts';
import { sha256 } from '../../crd/json.ts';
import { LeaseKind } from '../../crd/lease.ts';
import { draft } from '../../crd/resource.ts';
import {
  AUTHORITY_LEASE,
  authorityOn,
  formatToken,
  type Grant,
  ISSUED_ROLES,
  tokenLeaseName,
} from '../../crd/token.ts';
import { isStoreError } from '../../store/store.ts';
import { addStoreOptions, withBackend } from '../connect.ts';
import { argumentOf } from '../duration-option.ts';
import { inform, print, warn } from '../terminal.ts';

interface Flags extends Pick<Grant, 'role' | 'machine' | 'metadata'> {
  readonly name?: string;
  readonly ttl?: number;
}

export function defineCreate(command: Command): void {
  command
    .description('Print a new token. It is shown only this once: the store keeps its hash.')
    .addOption(
      new Option('--role <role>', 'admin does anything, viewer reads all but files and secrets, join admits machines')
        .choices(ISSUED_ROLES)
        .makeOptionMandatory(),
    )
    .option(
      '--name <name>',
      'what the audit log and `token revoke` call it; by default a random one',
      argumentOf(tokenName),
    )
    .option(
      '--ttl <duration>',
      'how long it works, such as 1h or 90d; by default until it is revoked',
      argumentOf(lifetime),
    )
    .option(
      '--machine <name>',
      'for join: admit only this machine, even if its Machine exists',
      argumentOf(machineName),
    )
    .option(
      '--metadata <k=v,...>',
      "for join: the machine's metadata, whatever its agent says",
      (next, before?: Record<string, string>) => ({ ...before, ...argumentOf(pairs)(next) }),
    );
  addStoreOptions(command).action(({ role, ttl, machine, metadata, ...flags }: Flags) => {
    if (role !== 'join' && (machine || metadata)) throw usageError('--machine and --metadata are for --role join');
    const { name = `${role}-${randomBytes(3).toString('hex')}` } = flags;
    const secret = randomBytes(32).toString('hex');
    const expires = ttl === undefined ? undefined : new Date(Date.now() + ttl).toISOString();
    const grant: Grant = { role, sha256: sha256(secret), expires, machine, metadata };
    return withBackend(command, async ({ store }, signal) => {
      const authority = authorityOn(await store.get('Lease', AUTHORITY_LEASE, signal));
      const lease = draft(
        LeaseKind,
        { name: tokenLeaseName(name), annotations: { [TOKEN]: JSON.stringify(grant) } },
        {},
      );
      await store.create(lease, signal).catch((error: unknown) => {
        throw isStoreError(error, 'AlreadyExists')
          ? new Error(`there is a token named ${name}: revoke it first`)
          : error;
      });
      print(formatToken({ role, authority, secret, name }));
      inform(`token/${name} created`);
      if (!authority) warn(`no server with --auto-tls has used ${store.description}, so this token vouches for none`);
    });
  });
}

function tokenName(text: string): string {
  if (/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(text)) return text;
  throw new Error('must be up to 63 lower-case letters, digits and "-"');
}
