import { readFileSync } from 'node:fs';
import { run } from '../../support/process.ts';
import type { Build } from '../../support/releases.ts';

/** What `import 'flotilla'` gives at run time, and what it declares to the compiler. */
export async function exportsOf(build: Build): Promise<string[]> {
  const script = "console.log(Object.keys(await import('flotilla')).join(' '))";
  const values = await run([process.execPath, '--input-type=module', '-e', script], { cwd: build.folder });
  return [
    ...values.split(' ').map((name) => `value ${name}`),
    ...declaredNames(readFileSync(build.path('dist/index.d.ts'), 'utf8')).map((name) => `declared ${name}`),
  ];
}

function declaredNames(declarations: string): string[] {
  return (declarations.match(/^export [^;]*/gm) ?? []).flatMap((statement) => {
    const list = /^export (?:type )?\{(.*?)\}/s.exec(statement)?.[1];
    if (list === undefined) throw new Error(`only lists of names can be read, not: ${statement}`);
    return list.match(/\w+(?=\s*(,|$))/g) ?? [];
  });
}
