import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readPem } from '../../../src/config/pem.ts';
import { folderWith } from '../../support/folder.ts';

const BLOCK = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n';

function read(bytes) {
  const path = join(folderWith(), 'ca.crt');
  writeFileSync(path, bytes);
  return readPem('--ca', path);
}

test.each([
  ['with a byte-order mark and CRLF', `\uFEFF${BLOCK.replaceAll('\n', '\r\n')}`],
  ['as UTF-16', Buffer.from(`\uFEFF${BLOCK}`, 'utf16le')],
  ['with a comment in Latin-1', Buffer.from(`# Autorité\n${BLOCK}`, 'latin1')],
  ['with NUL bytes around it', `# \0\n${BLOCK}\0`],
  ['as a bundle of two megabytes', BLOCK.repeat(35_000)],
])('reads a PEM file that is saved %s', async (_, bytes) => {
  expect(`\n${await read(bytes)}`.endsWith(`\n${BLOCK}`)).toBe(true);
});

test.each([
  ['empty', ''],
  ['DER', Buffer.from([0x30, 0x82, 0x01, 0x00, 0xff])],
])('refuses a file that is %s, and names it', async (_, bytes) => {
  await expect(read(bytes)).rejects.toThrow(/^--ca: .*ca\.crt is not in PEM format$/);
});
