/** The sources of secrets that a server's settings name. */
import { usageError } from '../config/exit.ts';
import { readSettingFile } from '../config/files.ts';
import { readPem } from '../config/pem.ts';
import type { SECRET_SETTINGS, Settings } from '../config/table.ts';
import { messageOf } from '../crd/errors.ts';
import { ageSource, identitiesIn } from '../secrets/age.ts';
import { NoSuchSecret, type SecretSources } from '../secrets/source.ts';
import { vaultSource } from '../secrets/vault.ts';
import type { SecretReader } from '../store/backend.ts';

type Own = Partial<Settings<typeof SECRET_SETTINGS>>;

/** Throws for a mistake in the settings. A source that is down does not keep the server from starting. */
export async function secretSources(settings: Own, kubernetes: SecretReader | undefined): Promise<SecretSources> {
  return {
    age: await age(settings),
    vault: await vault(settings),
    kubernetes: kubernetes && fromKubernetes(kubernetes),
  };
}

async function age({ ageIdentity: path }: Own): Promise<SecretSources['age']> {
  if (path === undefined) return undefined;
  const identities = async (): Promise<string[]> => {
    const text = await readSettingFile('ageIdentity', path);
    try {
      return identitiesIn(text);
    } catch (error) {
      throw usageError(`--age-identity: ${path}: ${messageOf(error)}`);
    }
  };
  await identities();
  return ageSource(identities);
}

async function vault({ vaultAddr: url, vaultTokenFile: path, vaultCaFile }: Own): Promise<SecretSources['vault']> {
  if (!url && !path && !vaultCaFile) return undefined;
  if (!url || !path) throw usageError('Vault needs both --vault-addr and --vault-token-file');
  const token = async (): Promise<string> => {
    const text = (await readSettingFile('vaultTokenFile', path)).trim();
    if (/^[!-~]+$/.test(text)) return text;
    throw usageError(`--vault-token-file: ${path} must hold one token and nothing else`);
  };
  await token();
  return vaultSource({ url, token, ca: vaultCaFile && (await readPem('--vault-ca-file', vaultCaFile)) });
}

function fromKubernetes(reader: SecretReader): SecretSources['kubernetes'] {
  return async (name, signal) => {
    const entry = await reader.get(name, signal);
    if (!entry) throw new NoSuchSecret(`the namespace ${reader.namespace} has no such Secret`);
    return entry;
  };
}
