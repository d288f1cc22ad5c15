import { appendFileSync } from 'node:fs';

export type Product = 'systemd' | 'etcd' | 'kubernetes';

/** Under `npm run matrix`, asks a server that a test has started for its version, which the run checks at its end. */
export async function noteVersion(product: Product, ask: () => Promise<string>): Promise<void> {
  const file = process.env.MATRIX_SEEN;
  if (file) appendFileSync(file, `${product} ${await ask()}\n`);
}
