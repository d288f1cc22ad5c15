/** What a stand-in host answers to probes, and says of unit files. */
import type { IgnoredLine, ProbeResult } from '../../src/systemd/host.ts';
import type { Check } from '../../src/unit/probes.ts';
import { parseUnitFile } from '../../src/unit/syntax.ts';
import type { FakeFiles } from './fake-files.ts';
import type { FakeSystemd } from './fake-systemd.ts';

/** A server passes on this path whatever it answers on the others. */
export const ALIVE = '/alive';

const PASSED = { outcome: 'passed' } as const;

/** Of commands it knows `true`, `false`, `sleep` and `test -e PATH`. Any other is missing. */
export async function fakeProbe(
  systemd: FakeSystemd,
  files: FakeFiles,
  check: Check,
  timeoutMs: number,
  wait: (ms: number) => Promise<void>,
): Promise<ProbeResult> {
  const { port, path, command: [program, , file] = [] } = check;
  const what = { http: `GET ${path} on port ${port}`, tcp: `port ${port}`, exec: program }[check.type];
  const failed = (cause: string) => ({ outcome: 'failed', cause: `${what}: ${cause}` }) as const;
  const hang = () => wait(timeoutMs).then(() => failed(`no answer within ${timeoutMs / 1000} s`));
  if (check.type === 'exec') {
    const name = program.replace('/bin/', '');
    if (name === 'sleep') return hang();
    if (name === 'true' || (name === 'test' && files.peek(file) !== undefined)) return PASSED;
    if (name === 'false' || name === 'test') return failed('status 1');
    return { outcome: 'broken', cause: `${program} is missing or not executable (status 203)` };
  }
  const listener = systemd.listener(port);
  if (!listener) return failed('connection refused');
  if (check.type === 'tcp') return PASSED;
  if (systemd.frozen.has(listener.invocationID)) return hang();
  const { status } = listener.behaviour.listens;
  return status < 400 || path === ALIVE ? PASSED : failed(`HTTP ${status}`);
}

/** The one key that it does not know is `Usr`. */
export function fakeIgnoredLines(files: FakeFiles, paths: readonly string[]): IgnoredLine[] {
  return paths.flatMap((path) => {
    const text = files.peek(path) ?? '';
    return (text.includes('Usr=') ? parseUnitFile(text) : [])
      .filter(({ key }) => key === 'Usr')
      .map(({ line, section }) => ({ path, line, message: `Unknown key 'Usr' in section [${section}], ignoring.` }));
  });
}
