#!/usr/bin/env node
import { runProgram } from './cli/program.ts';
import { tolerateClosedPipes } from './cli/terminal.ts';

tolerateClosedPipes();
const args = process.argv.slice(2);
if (args[0] === 'agent') (await import('./daemon/tune-v8.ts')).keepHeapSmall();
process.exitCode = await runProgram(args);
