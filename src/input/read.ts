import { basename } from 'node:path';
import { targetOf } from '../crd/drop-in.ts';
import { type Steps, withoutPause } from '../crd/steps.ts';
import { templateOf } from '../unit/name.ts';
import { type Entry, inputOf } from './entry.ts';
import { type FileOptions, type InputFile, loadFiles, STDIN } from './files.ts';
import type { Input } from './input.ts';
import { INPUT_LIMITS } from './limits.ts';
import { readDocument } from './manifest.ts';
import { formatOrigin, type Listeners, Report, Unreadable } from './problems.ts';
import { dropInAt, isManifestName, isUnitFileName, whyQuadletIsSkipped } from './strays.ts';
import { joinTriggers, readUnitFile } from './unit-file.ts';
import { parseWithPauses } from './yaml.ts';

const LFS_POINTER = 'version https://git-lfs.github.com/spec/';

export type ReadOptions = FileOptions & Listeners;

/**
 * Reads manifests, unit files and folders of them; `-` is standard input. Returns every object, which may be none,
 * or throws an InputError that lists every problem.
 */
export async function readInputs(paths: readonly string[], options: ReadOptions = {}): Promise<Input[]> {
  return withoutPause(await readInSteps(paths, options));
}

/** The same, for a daemon: it loads the files, and leaves the long work of judging them to the caller. */
export async function readInSteps(paths: readonly string[], options: ReadOptions): Promise<Steps<Input[]>> {
  const report = new Report(options);
  return parseInSteps(await loadFiles(paths, options, report), report);
}

/** The half of `readInputs` that follows `loadFiles`. */
export function parseFiles(files: readonly InputFile[], report = new Report()): Input[] {
  return withoutPause(parseInSteps(files, report));
}

function* parseInSteps(files: readonly InputFile[], report: Report): Steps<Input[]> {
  const inputs: Entry[] = [];
  let instances = 0;
  for (const file of files) {
    for (const input of parseFile(file, report)) {
      yield;
      if (!input) continue;
      inputs.push(input);
      if (input.kind !== 'Unit') continue;
      for (const warning of input.warnings) report.warning(input.origin, warning);
      instances += input.instanceNames.length;
      if (instances > INPUT_LIMITS.instances) {
        report.fatal(input.origin, `the input is over the limit of ${INPUT_LIMITS.instances} instances`);
      }
    }
  }
  yield* checkDuplicates(inputs, report);
  const joined = joinTriggers(inputs, report);
  report.throwIfAny();
  return joined.map(inputOf);
}

/** With an `undefined` wherever the caller may pause. */
function* parseFile(file: InputFile, report: Report): Generator<Entry | undefined> {
  const { path, text } = file;
  const sectionFirst = /^[ \t]*\[[A-Z][A-Za-z-]*\][ \t]*$/.test(/^[ \t]*[^#;\s].*/m.exec(text)?.[0] ?? '');
  if (sectionFirst && (path === STDIN || isManifestName(path))) {
    return report.problem({ file: path }, 'this is a unit file; pass it under its name, such as web.service');
  }
  const foreign = whyQuadletIsSkipped(basename(path), text);
  if (foreign && file.found) return report.warning({ file: path }, `skipped: ${foreign}`);
  if (foreign) return report.problem({ file: path }, foreign);
  if (sectionFirst || isUnitFileName(basename(path)) || dropInAt(path)) {
    const unit = readUnitFile(file, report);
    if (unit) yield unit;
    return;
  }
  if (text.trim() === '') return report.gap({ file: path }, 'it is empty');
  if (file.found && text.startsWith(LFS_POINTER)) return report.gap({ file: path }, 'it is a Git LFS pointer');
  try {
    for (const tree of parseWithPauses(text)) yield* tree ? readDocument(tree, file, report) : [undefined];
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    const origin = { file: path, line: error.line };
    if (file.found && !/flotilla\.dev|apiVersion|\b(kind|spec)["']?\s*:/i.test(text)) {
      report.warning(origin, `skipped: not a manifest (${error.message})`);
    } else report.problem(origin, error.message);
  }
}

function* checkDuplicates(inputs: readonly Entry[], report: Report): Steps {
  const owners = new Map<string, Entry>();
  for (const input of inputs) {
    const unitNames = input.kind === 'Unit' ? [input.unitName, ...input.instanceNames] : [];
    for (const claim of [`${input.kind} ${input.draft.metadata.name}`, ...unitNames]) {
      const owner = owners.get(claim) ?? input;
      if (owner !== input) {
        report.problem(input.origin, `${claim} is already defined at ${formatOrigin(owner.origin)}`);
        break;
      }
      owners.set(claim, input);
    }
    yield;
  }
  for (const input of inputs) {
    if (input.kind !== 'Unit' || !input.draft.spec.dropIn) continue;
    const target = targetOf(input.unitName);
    const owner = owners.get(target) ?? owners.get(templateOf(target) ?? target);
    if (owner)
      report.problem(
        input.origin,
        `drop-ins are only for a host's own units; move their settings into ${formatOrigin(owner.origin)}`,
      );
  }
}
