/** The certificates of `--auto-tls`. */
import 'reflect-metadata';
import { createPublicKey, generateKeyPairSync, type KeyObject, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const ISSUER = 'CN=Flotilla authority';
const DAY_MS = 86_400_000;

export const AUTHORITY_DAYS = 3650;
export const SERVER_DAYS = 90;

export function newKey(): KeyObject {
  return generateKeyPairSync('ec', { namedCurve: ALGORITHM.namedCurve }).privateKey;
}

export function pemOf(key: KeyObject): string {
  return String(key.export({ type: 'pkcs8', format: 'pem' }));
}

export function authorityCertificate(authority: KeyObject, now: Date): Promise<string> {
  return sign(authority, authority, ISSUER, now, AUTHORITY_DAYS, [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ]);
}

/** The names are for browsers and curl. */
export function serverCertificate(
  authority: KeyObject,
  key: KeyObject,
  names: readonly string[],
  now: Date,
): Promise<string> {
  return sign(authority, key, 'CN=Flotilla server', now, SERVER_DAYS, [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    new x509.SubjectAlternativeNameExtension(names.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }))),
  ]);
}

async function sign(
  authority: KeyObject,
  holder: KeyObject,
  subject: string,
  now: Date,
  days: number,
  extensions: readonly x509.Extension[],
): Promise<string> {
  const publicOf = (key: KeyObject): x509.PublicKey =>
    new x509.PublicKey(createPublicKey(key).export({ type: 'spki', format: 'der' }));
  const pkcs8 = authority.export({ type: 'pkcs8', format: 'der' });
  const certificate = await x509.X509CertificateGenerator.create({
    subject,
    issuer: ISSUER,
    // For clients whose clocks are behind.
    notBefore: new Date(now.getTime() - DAY_MS),
    notAfter: new Date(now.getTime() + days * DAY_MS),
    publicKey: publicOf(holder),
    signingKey: await webcrypto.subtle.importKey('pkcs8', pkcs8, ALGORITHM, false, ['sign']),
    signingAlgorithm: ALGORITHM,
    extensions: [
      ...extensions,
      await x509.SubjectKeyIdentifierExtension.create(publicOf(holder)),
      await x509.AuthorityKeyIdentifierExtension.create(publicOf(authority)),
    ],
  });
  return `${certificate.toString('pem')}\n`;
}
