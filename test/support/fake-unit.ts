import { basename } from 'node:path';
import type { JobType, UnitState } from '../../src/systemd/systemd.ts';
import { expandSpecifiers, templateOf } from '../../src/unit/name.ts';
import { type Entry, entriesOf, lastValue, listValue, parseUnitFile } from '../../src/unit/syntax.ts';
import type { FakeFiles } from './fake-files.ts';
import type { TimerState } from './fake-timer.ts';

/** How a unit's process behaves. Times are in milliseconds, and may be Infinity. */
export interface Behaviour {
  /** From its start until it is active. A oneshot is ready when it exits. */
  startMs?: number;
  /** From being asked to stop until it is gone. */
  stopMs?: number;
  /** It ends by itself. */
  exit?: { afterMs: number; status: number };
  /** The port on which it listens once it is active, and the HTTP status that it answers with. */
  listens?: { port: number; status: number };
}

export interface Definition {
  readonly id: string;
  readonly loadState: string;
  readonly fragmentPath: string;
  /** The unit file without its drop-in. */
  readonly content: string;
  readonly dropIns: readonly string[];
  readonly entries: readonly Entry[];
  readonly requires: readonly string[];
  readonly bindsTo: readonly string[];
  readonly after: readonly string[];
  readonly wants: readonly string[];
  readonly partOf: readonly string[];
  readonly conflicts: readonly string[];
}

export interface FakeUnit extends Pick<UnitState, 'result' | 'exit' | 'restarts'> {
  readonly name: string;
  definition: Definition;
  activeState: string;
  subState: string;
  invocationID: string;
  result: string;
  exit: UnitState['exit'];
  restarts: number;
  /** On the wall clock. */
  startedAt?: number;
  nextElapse?: number;
  timer?: TimerState;
  job?: { type: JobType; running: boolean };
  behaviour: Behaviour;
  /** Cancels whatever its process would do next. */
  cancel: () => void;
}

const SEARCH_PATH = ['/etc/systemd/system', '/run/systemd/system', '/lib/systemd/system'];

export function loadDefinition(files: FakeFiles, name: string): Definition {
  const paths = [name, templateOf(name) ?? name].flatMap((file) => SEARCH_PATH.map((folder) => `${folder}/${file}`));
  const fragmentPath = paths.find((path) => (files.peek(path) ?? files.peekLink(path)) !== undefined) ?? '';
  const target = files.peekLink(fragmentPath);
  if (target && target !== '/dev/null') return loadDefinition(files, target.slice(target.lastIndexOf('/') + 1));
  const content = files.peek(fragmentPath) ?? '';
  // Of two with one name, the earlier folder's counts.
  const byName = new Map(
    paths.toReversed().flatMap((path) => files.within(`${path}.d`).map((each) => [basename(each), each])),
  );
  const dropIns = [...byName.keys()].sort().map((file) => byName.get(file));
  const entries = [content, ...dropIns.map((path) => files.peek(path))].flatMap(parseLeniently);
  const commands = entriesOf(entries, 'Service', 'ExecStart').map(({ value }) => value);
  const count = commands.length - 1 - commands.lastIndexOf('');
  const runnable =
    !name.endsWith('.service') || count === 1 || (count > 1 && lastValue(entries, 'Service', 'Type') === 'oneshot');
  const loadState = !fragmentPath ? 'not-found' : !content ? 'masked' : runnable ? 'loaded' : 'bad-setting';
  const named = (key: string) => listValue(entries, 'Unit', key).map((other) => expandSpecifiers(other, name));
  const bindsTo = named('BindsTo');
  const requires = [...named('Requires'), ...bindsTo];
  return {
    id: name,
    loadState,
    fragmentPath,
    content,
    dropIns,
    entries,
    requires,
    bindsTo,
    after: named('After'),
    wants: named('Wants'),
    partOf: named('PartOf'),
    conflicts: named('Conflicts'),
  };
}

function parseLeniently(text: string) {
  try {
    return parseUnitFile(text);
  } catch {
    return [];
  }
}

/**
 * `true`, `false`, `sleep SECONDS`, `test -e PATH` and `sh -c 'exit STATUS'` do what they would; anything else runs for
 * ever. `answer PORT STATUS` is an HTTP server.
 */
export function behaviourOf({ entries }: Definition, files: FakeFiles, setting = 'ExecStart'): Behaviour {
  const variables = new Map(listValue(entries, 'Service', 'Environment').map((each) => each.split('=')));
  const command = (lastValue(entries, 'Service', setting) ?? '').replace(/\$(PORT_\w+)/g, (_, name) =>
    variables.get(name),
  );
  const seconds = /sleep ([0-9.]+)/.exec(command)?.[1];
  const tested = /test -e ([\w/.-]+)'?$/.exec(command)?.[1];
  const fails = tested ? files.peek(tested) === undefined : /\bfalse$/.test(command);
  const status = fails ? '1' : tested || /\btrue$/.test(command) ? '0' : /exit (\d+)/.exec(command)?.[1];
  const oneshot = lastValue(entries, 'Service', 'Type') === 'oneshot';
  const ends = seconds !== undefined || status !== undefined || oneshot;
  const [, port, answer] = /answer(?:\.js)? (\d+) (\d+)/.exec(command) ?? [];
  return {
    listens: port ? { port: Number(port), status: Number(answer) } : undefined,
    stopMs: lastValue(entries, 'Service', 'ExecStop')?.endsWith('infinity') ? Number.POSITIVE_INFINITY : undefined,
    exit: ends ? { afterMs: seconds ? Number(seconds) * 1000 : 20, status: Number(status ?? 0) } : undefined,
    startMs: !oneshot && lastValue(entries, 'Service', 'Type') === 'notify' ? Number.POSITIVE_INFINITY : undefined,
  };
}
