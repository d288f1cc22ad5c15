import { isRecord, sameJson, sortedEntries } from '../../crd/json.ts';
import { matchesAny } from '../glob.ts';
import { type Entry, lastValue, parseBoolean } from '../syntax.ts';
import { continuous, type Driver, valuesOf } from './driver.ts';

const BEARS_ON_STOP =
  /Kill|^Send|^Timeout|Success|Failure|^RuntimeDirectory|^(Type|ExitType|PIDFile|RemainAfterExit|RemoveIPC|DynamicUser|Slice|Delegate)$/;

export const service: Driver = {
  ...continuous,
  onSoftChange: 'reload',
  aspects: ({ settings, files, extensions }) => {
    // systemd hands these to a process only when it starts.
    const readAtStart = settings.filter(({ key }) => /^(EnvironmentFile|LoadCredential\w*)$/.test(key));
    const isReadAtStart = ([name]: [string, string]): boolean =>
      readAtStart.some(({ value }) => value.includes('flotilla/files/') && isNamedBy(value, name));
    const { hostFiles, ...others } = extensions;
    const fixed = [valuesOf(settings), sortedEntries(files).filter(isReadAtStart), others];
    if (!isRecord(hostFiles)) return { fixed, soft: files };
    const named = sortedEntries(hostFiles).filter(([path]) => readAtStart.some(({ value }) => mayName(value, path)));
    return { fixed: [...fixed, ...named], soft: [files, hostFiles] };
  },
  mayOverwrite: (from, to) => {
    const stopOf = (entries: readonly Entry[]): string[][] =>
      valuesOf(entries.filter(({ key }) => BEARS_ON_STOP.test(key)));
    // A command runs with all the rest of the definition, and may read the files.
    return ![...from, ...to].some(({ key }) => key.startsWith('ExecStop')) && sameJson(stopOf(from), stopOf(to));
  },
};

/** Podman gives each of these a command that stops it. */
export const quadlet: Driver = { ...service, mayOverwrite: () => false };

/** A path may name the file, a glob of files, or their whole folder. */
function isNamedBy(path: string, file: string): boolean {
  const [, , last = ''] = path.slice(path.indexOf('flotilla/files/')).split('/').slice(1);
  return last === '' || last.includes('%') || matchesAny([last], file);
}

/** The value may begin with "-" or a credential's name, and be a glob, a folder or have specifiers. */
function mayName(value: string, path: string): boolean {
  const named = value.replace(/^-|^[^/%]*:/, '');
  const [literal = ''] = named.split(/[%*?[]/);
  return literal === named
    ? path === named || path.startsWith(`${named.replace(/\/$/, '')}/`)
    : !named.includes('flotilla/files/') && path.startsWith(literal);
}

export function canReload(entries: readonly Entry[]): boolean {
  return (
    ['ReloadCmd', 'ReloadSignal'].some((key) => lastValue(entries, 'Container', key)) ||
    Boolean(lastValue(entries, 'Service', 'ExecReload')) ||
    lastValue(entries, 'Service', 'Type') === 'notify-reload'
  );
}

export const job: Driver = { ...continuous, lifetime: 'once', onChange: 'rerun', onRestartRequest: 'rerun' };

/** A job is a oneshot that does not stay active. With RemainAfterExit=yes it is set-up instead. */
export function definesJob(entries: readonly Entry[]): boolean {
  return (
    lastValue(entries, 'Service', 'Type') === 'oneshot' &&
    !parseBoolean(lastValue(entries, 'Service', 'RemainAfterExit') ?? 'no')
  );
}
