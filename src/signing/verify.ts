import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import PQueue from 'p-queue';
import { messageOf } from '../crd/errors.ts';
import { sha256 } from '../crd/json.ts';
import type { RevisionSpec } from '../crd/revision.ts';
import { NAMESPACE, revisionPayload } from './payload.ts';
import { inScratchFolder, sshKeygen } from './ssh-keygen.ts';

const CONCURRENT_CHECKS = 4;
const CHECK_TIMEOUT_MS = 30_000;
/** Long enough for a template's instances to share one check; short enough for a key's `valid-before` to bite. */
const RESULT_LIFETIME_MS = 10_000;

/** Says why the revision may not run, or nothing if a listed key signed it. */
export type Verify = (revision: RevisionSpec) => Promise<string | undefined>;

/** The file is read for each revision, so an edit needs no restart. Whatever goes wrong, the answer is a refusal. */
export function verifier(allowedSignersFile: string): Verify {
  const checks = new PQueue({ concurrency: CONCURRENT_CHECKS });
  const results = new Map<string, Promise<string | undefined>>();

  const judge = (signers: string, signature: string, payload: string): Promise<string | undefined> => {
    const key = sha256(JSON.stringify([signers, signature, payload]));
    const known = results.get(key);
    if (known) return known;
    const result = checks.add(() => check(signers, signature, payload));
    results.set(key, result);
    const forget = (): void => void results.delete(key);
    result.then(() => setTimeout(forget, RESULT_LIFETIME_MS).unref(), forget);
    return result;
  };

  return async (revision) => {
    if (!revision.signed) return 'it is not signed, and this machine runs only signed units';
    try {
      return await judge(await readSigners(allowedSignersFile), revision.signed.signature, revisionPayload(revision));
    } catch (error) {
      return `its signature cannot be checked: ${messageOf(error)}`;
    }
  };
}

export async function readSigners(file: string): Promise<string> {
  try {
    return await readFile(file, 'utf8');
  } catch (cause) {
    const code = cause instanceof Error && 'code' in cause ? cause.code : cause;
    throw new Error(`cannot read the allowed signers in ${file} (${code})`, { cause });
  }
}

/** Only saves runs of ssh-keygen: a signature holds its public key, or its certificate's authority, byte for byte. */
function linesWithKey(signers: string, signature: string): string[] {
  const bytes = Buffer.from(signature.replace(/-----.*?-----/g, ''), 'base64');
  const isItsKey = (word: string): boolean => word.startsWith('AAAA') && bytes.includes(Buffer.from(word, 'base64'));
  return signers.split('\n').filter((line) => line.split(/\s+/).some(isItsKey));
}

/** A pattern matches itself, but an exception such as `!ci?` may match `ci*` too, so a longer name is also tried. */
function namesFor(patterns: string): Set<string> {
  const listed = patterns.split(/[\n,]/).filter(Boolean);
  return new Set([...listed, ...listed.map((pattern) => pattern.replaceAll('*', 'any-principal-at-all'))]);
}

function check(signers: string, signature: string, payload: string): Promise<string | undefined> {
  return inScratchFolder(async (folder) => {
    const [signersFile, signatureFile] = [join(folder, 'allowed_signers'), join(folder, 'signature')];
    await Promise.all([writeFile(signersFile, signers), writeFile(signatureFile, signature)]);
    const run = (operation: string, ...args: string[]): ReturnType<typeof sshKeygen> =>
      sshKeygen(['-Y', operation, '-s', signatureFile, ...args], { input: payload, timeout: CHECK_TIMEOUT_MS });

    // `find-principals` stops at the first line with the key, whatever its namespaces, and at any that is malformed.
    const lineFile = join(folder, 'line');
    for (const line of linesWithKey(signers, signature)) {
      await writeFile(lineFile, `${line}\n`);
      const found = await run('find-principals', '-f', lineFile);
      for (const principal of found.ok ? namesFor(found.stdout) : []) {
        if ((await run('verify', '-n', NAMESPACE, '-f', signersFile, '-I', principal)).ok) return undefined;
      }
    }

    // It is refused either way; this only finds out which cause to give.
    const intact = await run('check-novalidate', '-n', NAMESPACE);
    if (!intact.ok) return 'its signature does not match: it is damaged, or the unit was changed or renamed since';
    if (/\0|\r(?!\n)/.test(signers))
      return 'OpenSSH cannot read the allowed signers: save them as UTF-8, with line feeds';
    const key = /SHA256:\S+/.exec(intact.stdout)?.[0] ?? 'a key';
    return `it is signed by ${key}, which the allowed signers do not list, or not for this time and namespace`;
  });
}
