import { createInterface } from 'node:readline';
import { inform } from './terminal.ts';

/** Whether a person may be there to answer. */
export function canAsk(): boolean {
  return process.stdin.isTTY === true;
}

/** Only `y` and `yes` agree. The end of the input and Ctrl-C do not. */
export async function confirm(question: string, signal: AbortSignal): Promise<boolean> {
  process.stderr.write(`${question} [y/N] `);
  const answers = createInterface({ input: process.stdin, terminal: false, signal });
  try {
    for await (const answer of answers) return /^y(es)?$/i.test(answer.trim());
  } finally {
    answers.close();
  }
  inform('');
  return false;
}
