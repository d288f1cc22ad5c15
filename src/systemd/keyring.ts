import { identitiesIn, newIdentity, unseal } from '../secrets/age.ts';
import type { Keyring, Values } from '../secrets/source.ts';
import type { Files } from './host.ts';

/** The host's key, in a file as `age-keygen` writes it. One that is lost is replaced, and the leader seals anew. */
export class KeyFile implements Keyring {
  readonly #files: Files;
  readonly #path: string;
  #text: string | undefined;

  constructor(files: Files, path: string) {
    this.#files = files;
    this.#path = path;
  }

  async recipient(create: boolean): Promise<string | undefined> {
    const found = /^# public key: (age1\w+)\nAGE-SECRET-KEY-\w{59}\n$/.exec(await this.#read())?.[1];
    if (found || !create) return found;
    const { identity, recipient } = await newIdentity();
    const text = `# public key: ${recipient}\n${identity}\n`;
    await this.#files.write(this.#path, text, { secret: true, durable: true });
    this.#text = text;
    return recipient;
  }

  async open(sealed: string): Promise<Values> {
    return unseal(identitiesIn(await this.#read()), sealed);
  }

  async #read(): Promise<string> {
    this.#text ??= await this.#files.read(this.#path);
    return this.#text ?? '';
  }
}
