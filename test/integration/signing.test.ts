import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { payloadOf, revisionPayload } from '../../src/signing/payload.ts';
import { signPayloads } from '../../src/signing/sign.ts';
import { verifier } from '../../src/signing/verify.ts';
import { compileUnit } from '../../src/unit/compile.ts';
import { flotilla, flotillaOk } from '../support/cli.ts';
import { unitManifest } from '../support/cluster.ts';
import { writeFiles } from '../support/folder.ts';
import { check, textOf } from '../support/properties.ts';
import { createKey } from '../support/ssh-key.ts';
import { requires } from '../support/tools.ts';

const content = '[Service]\nExecStart=/bin/true\n';
const spec = { unitName: 'db@.service', content, files: { env: 'A=1\n' }, instances: ['eu'], onMachineLoss: 'wait' };

describe('the signed payload', () => {
  it('is frozen', () => {
    expect(payloadOf({ unitName: 'a.service', content: 'x' })).toBe(
      '{"content":"x","files":{},"instances":[],"onMachineLoss":"move","persistent":false,"unitName":"a.service"}',
    );
    const files = { b: 'é\t"\\\x1b', 9: '', 10: '', B: '' };
    expect(payloadOf({ ...spec, content: 'x\n', files, instances: ['us', 'eu'], persistent: true })).toBe(
      String.raw`{"content":"x\n","files":{"10":"","9":"","B":"","b":"é\t\"\\\u001b"},"instances":["us","eu"],` +
        '"onMachineLoss":"wait","persistent":true,"unitName":"db@.service"}',
    );
  });

  it('sorts and escapes any files as the first version prescribes', () => {
    const text = fc.string({ unit: fc.integer({ min: 0, max: 0xffff }).map((code) => String.fromCharCode(code)) });
    const name = fc.oneof(textOf(['9', '10', 'a', 'B', '_', '.'], 3), fc.constantFrom('toJSON', 'constructor'));
    check(
      fc.property(text, fc.dictionary(name, text), (content, files) => {
        const members = Object.keys(files)
          .sort()
          .map((key) => `${JSON.stringify(key)}:${JSON.stringify(files[key])}`);
        expect(payloadOf({ unitName: 'a.service', content, files })).toBe(
          `{"content":${JSON.stringify(content)},"files":{${members}},"instances":[],"onMachineLoss":"move","persistent":false,"unitName":"a.service"}`,
        );
      }),
    );
  });
});

describe.runIf(requires('ssh-keygen'))('signed units', () => {
  let folder;
  let alice;
  let mallory;
  let signed;
  let files = 0;

  const signers = (text) => {
    const file = join(folder, `signers-${files++}`);
    writeFileSync(file, text);
    return file;
  };
  const revisionOf = (unitSpec) => compileUnit({ metadata: { name: 'db' }, spec: unitSpec }).revision;
  const signedBy = async (keyFile) => ({ ...spec, signature: (await signPayloads(keyFile, [payloadOf(spec)]))[0] });
  const judge = (unitSpec, text = alice.line()) => verifier(signers(text))(revisionOf(unitSpec));

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'flotilla-signing-'));
    [alice, mallory] = [createKey(folder, 'alice'), createKey(folder, 'mallory')];
    signed = await signedBy(alice.file);
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  it('cover host files, the name of a drop-in and what their ConfigMaps hold', async () => {
    const more = { dropIn: 'a.conf', hostFiles: { '/etc/a': { content: '' } }, filesFrom: [{ configMap: 'db' }] };
    const unit = unitManifest('db', { content, ...more });
    const configMap = '---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {env: A=1}}\n';
    expect((await flotilla(['sign', '--payload', '-'], { input: unit })).stderr).toContain('covers the ConfigMap db');
    const { stdout } = await flotilla(['sign', '--payload', '-'], { input: `${unit}\n${configMap}` });
    expect(JSON.parse(stdout)).toMatchObject({
      files: { env: 'A=1' },
      extensions: { dropIn: 'a.conf', hostFiles: more.hostFiles },
    });
  });

  it('are printed by sign, with signatures that ssh-keygen and the agent both accept', async () => {
    const machine = 'apiVersion: flotilla.dev/v1\nkind: Machine\nmetadata: {name: m}\n';
    const input = writeFiles(join(folder, 'in'), {
      'a.service': content,
      'db.yaml': unitManifest('db', spec),
      'm.yaml': machine,
    });
    const output = await flotillaOk(['sign', '--key', alice.file, input]);
    const [a, db, m] = parseAllDocuments(output).map((document) => document.toJS());
    expect(m).toMatchObject({ kind: 'Machine', spec: {} });
    const allowed = signers(alice.line());
    for (const unit of [a, db]) expect(await verifier(allowed)(compileUnit(unit).revision)).toBeUndefined();

    const payload = await flotillaOk(['sign', '--payload', join(input, 'db.yaml')]);
    const signature = signers(db.spec.signature);
    const args = ['-Y', 'verify', '-f', allowed, '-I', 'alice@example.com', '-n', 'unit@flotilla.dev', '-s', signature];
    expect(spawnSync('ssh-keygen', args, { input: payload }).status).toBe(0);
  });

  it('are not printed when the key cannot be used', async () => {
    const result = await flotilla(['sign', '--key', join(folder, 'none'), '-'], { input: unitManifest('db', spec) });
    expect(result).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(/cannot sign with .*none/) });
  });

  it.each([
    { unitName: 'other@.service' },
    { content: `${content}# one more line\n` },
    { files: { env: 'A=2\n' } },
    { files: { ...spec.files, more: '' } },
    { instances: ['eu', 'us'] },
    { instances: undefined, replicas: 1 },
    { persistent: true },
    { onMachineLoss: undefined },
  ])('are refused after the change %j', async (change) => {
    expect(await judge({ ...signed, ...change })).toMatch(/does not match/);
  });

  it('stay valid when unsigned fields change or defaults are written out', async () => {
    const changed = { ...signed, desiredState: 'loaded', placement: { machineID: 'm' }, persistent: false };
    expect(await judge(changed)).toBeUndefined();
    const scaled = { unitName: 'w@.service', content, signature: 'x' };
    expect(revisionPayload(revisionOf({ ...scaled, replicas: 2, onMachineLoss: 'move', files: {} }))).toBe(
      revisionPayload(revisionOf(scaled)),
    );
  });

  it('cover a field of a later version: none can be added, changed or stripped', async () => {
    const verify = verifier(signers(alice.line()));
    const plain = revisionOf(signed);
    const newer = { ...plain, greeting: 'hello' };
    const [signature] = await signPayloads(alice.file, [revisionPayload(newer)]);
    const resigned = { ...newer, signed: { ...plain.signed, signature } };
    expect(await verify(resigned)).toBeUndefined();
    for (const forged of [newer, { ...resigned, greeting: 'bye' }, { ...resigned, greeting: undefined }]) {
      expect(await verify(forged)).toMatch(/does not match/);
    }
  });

  it('are refused without a signature, with a damaged one, or with that of an unlisted key', async () => {
    expect(await judge(spec)).toMatch(/not signed/);
    expect(await judge({ ...spec, signature: 'nonsense' })).toMatch(/damaged/);
    expect(await judge(await signedBy(mallory.file))).toMatch(/signed by SHA256:\S+, which the allowed signers do not/);
  });

  it('are refused with a signature made for another purpose', async () => {
    const made = spawnSync('ssh-keygen', ['-Y', 'sign', '-n', 'git', '-f', alice.file], { input: payloadOf(spec) });
    expect(made.status).toBe(0);
    expect(await judge({ ...spec, signature: String(made.stdout) })).toMatch(/does not match/);
  });

  it("obey the signers' options and patterns", async () => {
    expect(await judge(signed, alice.line('namespaces="git"'))).toMatch(/do not list/);
    expect(await judge(signed, alice.line('valid-before="20200101"'))).toMatch(/do not list/);
    expect(await judge(signed, mallory.line() + alice.line('namespaces="unit@flotilla.dev"'))).toBeUndefined();
    expect(await judge(signed, `*@example.com,ops ${alice.publicKey}`)).toBeUndefined();
  });

  it.each([
    'git namespaces="git" KEY\nops KEY',
    'git namespaces="git" KEY\nops namespaces="git,unit@*" KEY',
    'old valid-before="20200101" KEY\nnew valid-after="20990101" KEY\ngit namespaces="git" KEY\na,b KEY',
    'ca cert-authority KEY\ngit namespaces="git" KEY\n"two words" KEY',
    'broken no-such-option KEY\nops KEY',
    'broken ssh-ed25519 AAAA\nops KEY',
    '!ops,* KEY',
    'ci*,!ci? KEY',
  ])('are accepted if any line allows the key: %j', async (text) => {
    expect(await judge(signed, `${text.replaceAll('KEY', alice.publicKey.trim())}\n`)).toBeUndefined();
  });

  it.each([
    '# ops KEY',
    'ops cert-authority KEY',
    'ops,!ops KEY',
    'a namespaces="git" KEY\nb valid-before="20200101" KEY',
  ])('are refused if no line does: %j', async (text) => {
    expect(await judge(signed, `${text.replaceAll('KEY', alice.publicKey.trim())}\n`)).toMatch(/do not list/);
  });

  it('are refused with the cause if the signers were saved as UTF-16, or with carriage returns alone', async () => {
    for (const text of [Buffer.from(alice.line(), 'utf16le'), `# keys\r${alice.line().trim()}\r`]) {
      expect(await judge(signed, text)).toMatch(/save them as UTF-8/);
    }
  });

  it('may be signed by a certificate of a listed authority', async () => {
    const [authority, bob] = [createKey(folder, 'authority'), createKey(folder, 'bob', 'ecdsa')];
    spawnSync('ssh-keygen', ['-s', authority.file, '-I', 'bob', '-n', 'bob@example.com', `${bob.file}.pub`]);
    const line = `*@example.com cert-authority ${authority.publicKey}`;
    expect(await judge(await signedBy(`${bob.file}-cert.pub`), line)).toBeUndefined();
    expect(await judge(await signedBy(bob.file), line)).toMatch(/do not list/);
  });

  it('follow the signers file as it changes, and are refused while it is gone', async () => {
    const file = signers(alice.line());
    const verify = verifier(file);
    expect(await verify(revisionOf(signed))).toBeUndefined();
    writeFileSync(file, '');
    expect(await verify(revisionOf(signed))).toMatch(/do not list/);
    rmSync(file);
    expect(await verify(revisionOf(signed))).toContain(`cannot read the allowed signers in ${file} (ENOENT)`);
  });

  it('are refused while ssh-keygen is missing, and accepted as soon as it is back', async () => {
    const verify = verifier(signers(alice.line()));
    vi.stubEnv('PATH', folder);
    const verdict = await verify(revisionOf(signed)).finally(() => vi.unstubAllEnvs());
    expect(verdict).toMatch(/ssh-keygen is not installed/);
    expect(await verify(revisionOf(signed))).toBeUndefined();
  });
});
