/** An agent's side of joining: it makes its own secret, and has a join token vouch for the hash. */
import { randomBytes } from 'node:crypto';
import { sha256, tryParseJson } from '../../crd/json.ts';
import { formatToken, parseToken } from '../../crd/token.ts';
import { z } from '../../crd/zod.ts';
import { abortable, NEVER } from '../abortable.ts';
import type { Applicant } from '../backend.ts';
import { StoreError } from '../store.ts';
import { Unauthenticated } from './protocol.ts';
import type { Servers } from './servers.ts';

const saved = z.object({ token: z.string(), machineID: z.string() });

/**
 * Makes all further calls as this machine. It dials nothing: the agent joins when a server first does not know it, and
 * again if its Machine is deleted. Returns false if the token that was given is no join token, and so stays in use.
 */
export async function actAsMachine(
  servers: Servers,
  readToken: () => Promise<string | undefined>,
  applicant: Applicant,
): Promise<boolean> {
  const [read] = await Promise.allSettled([readToken()]);
  const text = read.status === 'fulfilled' ? read.value : undefined;
  const given = text === undefined ? undefined : parseToken(text);
  if (text !== undefined && given?.role !== 'join') return false;
  const { machine, machineID } = applicant;
  const kept = saved.safeParse(tryParseJson(await applicant.load())).data;
  const old = kept?.machineID === machineID ? parseToken(kept.token) : undefined;
  // A clone of the disk needs a secret of its own, and another cluster must never see this one.
  const fits = old?.name === machine && (!given || given.authority === old.authority);
  if (!fits && read.status === 'rejected') throw read.reason;
  if (!fits && !given) return false;
  const secret = randomBytes(32).toString('hex');
  const own = fits ? old : { role: 'agent' as const, authority: given?.authority, secret, name: machine };
  const token = formatToken(own);
  // Before any server knows it, so that a join whose answer is lost can be repeated.
  if (!fits) await applicant.save(`${JSON.stringify({ token, machineID })}\n`);

  const join = async (): Promise<void> => {
    const joinToken = await readToken().catch(() => text);
    if (joinToken === undefined) throw cannotJoin(machine, 'it has no join token; give --token-file');
    await servers
      .askAs(joinToken, { op: 'join', machine, machineID, sha256: sha256(own.secret) }, NEVER)
      .catch((error: unknown) => {
        throw error instanceof Unauthenticated ? cannotJoin(machine, error.message) : error;
      });
  };
  let joining: Promise<void> | undefined;
  servers.credentials = {
    token: () => token,
    renew(signal): Promise<void> {
      joining ??= join().finally(() => {
        joining = undefined;
      });
      return abortable(joining, signal);
    },
  };
  return true;
}

function cannotJoin(machine: string, why: string): StoreError {
  return new StoreError('Denied', `the server knows no credential of ${machine}, which cannot join: ${why}`);
}
