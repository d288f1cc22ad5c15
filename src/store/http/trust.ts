/** How a client knows its server, which it must before it sends a token. */
import { createHash, type KeyObject, X509Certificate } from 'node:crypto';
import type { TLSSocket } from 'node:tls';

/** Of the key and not of its certificate, so that the authority can renew that without voiding any token. */
export function fingerprintOf(publicKey: KeyObject): string {
  return createHash('sha256')
    .update(publicKey.export({ type: 'spki', format: 'der' }))
    .digest('hex');
}

/** The authority of `--auto-tls` signs servers and nothing else, so its signature is enough under any host name. */
export function distrust(socket: TLSSocket, authority: string | undefined, now: Date): string | undefined {
  if (authority === undefined) {
    if (socket.authorized) return undefined;
    return `its certificate is not trusted (${socket.authorizationError}): give --ca-file, or a token made since --auto-tls`;
  }
  const { raw, issuerCertificate } = socket.getPeerCertificate(true);
  const key = issuerCertificate && new X509Certificate(issuerCertificate.raw).publicKey;
  const leaf = raw && new X509Certificate(raw);
  if (!key || fingerprintOf(key) !== authority || !leaf.verify(key)) {
    return "its certificate is not from the token's authority: the token is for another cluster, or this is not its server";
  }
  return Date.parse(leaf.validTo) < now.getTime()
    ? `its certificate expired on ${leaf.validTo}: check both clocks`
    : undefined;
}
