import { readFile, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { NAMESPACE } from './payload.ts';
import { inScratchFolder, sshKeygen } from './ssh-keygen.ts';

/** One armoured signature for each payload. A single run of ssh-keygen makes them, so it asks for a passphrase once. */
export function signPayloads(keyFile: string, payloads: readonly string[]): Promise<string[]> {
  return inScratchFolder(async (folder) => {
    const fileOf = (index: number): string => join(folder, String(index));
    for (const [index, payload] of payloads.entries()) await writeFile(fileOf(index), payload);
    const files = payloads.map((_, index) => fileOf(index));
    const { ok, stderr } = await sshKeygen(['-q', '-Y', 'sign', '-n', NAMESPACE, '-f', resolve(keyFile), ...files]);
    if (!ok) throw new Error(`cannot sign with ${keyFile}: ${stderr}`);
    const signatures: string[] = [];
    for (const file of files) signatures.push(await readFile(`${file}.sig`, 'utf8'));
    return signatures;
  });
}
