/** A stand-in host's cache of artifacts, its key and its Podman. */
import { type ArtifactCache, BadArtifact, CACHE } from '../../src/artifacts/artifact-cache.ts';
import { cacheName } from '../../src/crd/artifact.ts';
import { sha256 } from '../../src/crd/json.ts';
import type { Keyring, Seal } from '../../src/secrets/source.ts';
import type { Files, Generated } from '../../src/systemd/host.ts';
import { parseUnitFile } from '../../src/unit/syntax.ts';

export const CACHE_FOLDER = `/var/lib/flotilla/artifacts/${CACHE}`;
/** A host has Podman if it has this file. */
export const PODMAN = '/usr/bin/podman';
export const KEY_FILE = '/var/lib/flotilla/secrets.key';

/** The stand-in web has this text at this URL, and nothing at other hosts. */
export const artifactOf = (text: string) => ({ url: `http://files.test/${text}`, sha256: sha256(text) });

/** `transfer` takes the time of a download, and throws if it fails. */
export function fakeArtifacts(files: Files, transfer: (download, signal: AbortSignal) => Promise<void>): ArtifactCache {
  return {
    list: () => files.list(CACHE_FOLDER),
    async fetch(download, signal) {
      await transfer(download, signal);
      const { host, pathname } = new URL(download.url);
      const text = pathname.slice(1);
      if (host !== 'files.test') throw new BadArtifact(`${host} answered 404`);
      if (sha256(text) !== download.sha256)
        throw new BadArtifact(`its SHA-256 is ${sha256(text)}, not ${download.sha256}`);
      await files.write(`${CACHE_FOLDER}/${cacheName(download)}`, text);
    },
    remove: (name) => files.remove(`${CACHE_FOLDER}/${name}`),
  };
}

/** It hides the values from a search, and from nothing else. */
export const fakeSeal: Seal = async (recipient, values) =>
  JSON.stringify([recipient, [...values].map(([name, value]) => [name, [...value].reverse()])]);

export function fakeKeyring(files: Files, newKey: () => string): Keyring {
  return {
    async recipient(create) {
      if (create && !(await files.read(KEY_FILE))) await files.write(KEY_FILE, newKey(), { secret: true });
      return files.read(KEY_FILE);
    },
    async open(sealed) {
      const [recipient, values] = JSON.parse(sealed);
      if (recipient !== (await files.read(KEY_FILE)))
        throw new Error("no identity matched any of the file's recipients");
      return new Map(values.map(([name, bytes]) => [name, Buffer.from(bytes.reverse())]));
    },
  };
}

/** The one key that it does not know is `Imgae`. A container runs its `Exec=`. */
export function fakeGenerate(name: string, files: ReadonlyMap<string, string>): Generated {
  const text = files.get(name) ?? '';
  const entries = parseUnitFile(text);
  if (entries.some(({ key }) => key === 'Imgae'))
    return { problem: `converting "${name}": unsupported key 'Imgae' in group 'Container' in ${name}` };
  const command = entries.find(({ key }) => key === 'Exec')?.value ?? '/bin/serve';
  return { text: `${text}\n[Service]\nExecStart=${command}\n` };
}
