import { spawn } from 'node:child_process';

/** Every transport that only fetches. `ext::` and other helpers would run a program named in the URL. */
const PROTOCOLS = 'file:git:http:https:ssh';

/** Set when flotilla itself runs from a git hook; they would point git at that repository instead. */
const REPOSITORY_VARIABLES =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|QUARANTINE_PATH|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES)$/;

/** Tracing would print credentials into the messages that are kept. */
const TRACE_VARIABLES = /^GIT_(TRACE|CURL_VERBOSE)/;

const SETTINGS = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.symlinks=true',
  'submodule.recurse=false',
  'gc.autoDetach=false',
  'maintenance.autoDetach=false',
];

const MAX_OUTPUT = 4096;

/** Runs git with the user's configuration and credentials, but no way to prompt. Returns its trimmed output. */
export function git(args: readonly string[], signal: AbortSignal): Promise<string> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    // A session of its own leaves ssh no terminal to ask on, and lets one signal end git and its helpers.
    const child = spawn('git', [...SETTINGS.flatMap((setting) => ['-c', setting]), ...args], {
      env: environment(),
      stdio: ['ignore', 'pipe', 'pipe'],
      detached: true,
    });
    const output = { stdout: '', stderr: '' };
    for (const stream of ['stdout', 'stderr'] as const) {
      child[stream].setEncoding('utf8').on('data', (text: string) => {
        if (output[stream].length < MAX_OUTPUT) output[stream] += text;
      });
    }
    const kill = (): void => {
      try {
        if (child.pid) process.kill(-child.pid, 'SIGKILL');
      } catch {
        // It has just ended by itself.
      }
      // A helper in another session, such as a shared ssh connection, could hold these open.
      child.stdout.destroy();
      child.stderr.destroy();
    };
    signal.addEventListener('abort', kill, { once: true });
    child.on('error', (cause) => reject(new Error(`cannot run git: ${cause.message}`, { cause })));
    child.on('close', (code) => {
      signal.removeEventListener('abort', kill);
      if (signal.aborted) reject(signal.reason);
      else if (code === 0) resolve(output.stdout.trim());
      else reject(new Error(output.stderr.trim().replace(/\s*\n\s*/g, ' ') || `git exited with ${code}`));
    });
  });
}

function environment(): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !REPOSITORY_VARIABLES.test(name) && !TRACE_VARIABLES.test(name),
  );
  return {
    ...Object.fromEntries(inherited),
    GIT_ALLOW_PROTOCOL: PROTOCOLS,
    // Any other format is asked for by a flag, which git before 2.29 lacks.
    GIT_DEFAULT_HASH: 'sha1',
    GIT_TERMINAL_PROMPT: '0',
    GCM_INTERACTIVE: 'never',
    SSH_ASKPASS_REQUIRE: 'never',
    LC_ALL: 'C',
  };
}
