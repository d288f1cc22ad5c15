// Runs one `flotilla` command for each line of JSON on standard input, and answers with its outcome.
import { createInterface } from 'node:readline';
import { runProgram } from '../../dist/cli/program.js';

const answer = process.stdout.write.bind(process.stdout);
for await (const line of createInterface(process.stdin)) {
  const { args, env } = JSON.parse(line);
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    process[stream].write = (text) => {
      output[stream] += text;
      return true;
    };
  }
  Object.assign(process.env, env);
  const code = await runProgram(args);
  answer(`${JSON.stringify({ code, ...output })}\n`);
}
process.exit();
