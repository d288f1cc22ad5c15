import { targetOf } from '../crd/drop-in.ts';
import { LIMITS } from '../crd/limits.ts';
import { type QuadletType, quadletType, quadletTypeOf } from '../crd/quadlet.ts';
import { type RevisionSpec, revisionOf } from '../crd/revision.ts';
import type { UnitSpec } from '../crd/unit.ts';
import { ifUsed, workloadOf } from '../crd/workload.ts';
import { certainLeak, likelyLeak } from './containment.ts';
import { canReload } from './drivers/service.ts';
import { dropInRules, dropInWarnings } from './drop-in.ts';
import { contentError, quote, suggestion, UnitError } from './error.ts';
import { checkHostFiles } from './host-files.ts';
import { installWarnings } from './install.ts';
import { instanceName, isTemplate, splitUnitName, unitNameProblem } from './name.ts';
import { declaredNameOf, unitNameOf } from './object-names.ts';
import { checkPorts } from './ports.ts';
import { checkProbing } from './probes.ts';
import { checkQuadlet, quadletRules } from './quadlet.ts';
import { checkResolvedRules, checkRules, checkRuleVolume, mergeRules, type Rules, resolveRules } from './rules.ts';
import { checkSupplies, supplyWarnings } from './supplies.ts';
import { type Entry, sectionOf } from './syntax.ts';
import { tolerationWarnings, withTolerations } from './taints.ts';
import { isJob, type ParsedWorkload, parseWorkload, readWorkload, type WorkloadText } from './workload.ts';
import { readXFleet } from './x-fleet.ts';

/** Everything that follows from a Unit's spec alone. */
export interface CompiledUnit extends ParsedWorkload {
  readonly unitName: string;
  /** With specifiers still in them. */
  readonly rules: Rules;
  /** Each instance's systemd name, with its own rules. A unit that is no template, or one that is delivered as a template, is its own only instance. */
  readonly instances: ReadonlyMap<string, Rules>;
  /** For the library's callers, who get this from `readInputs`. */
  readonly job: boolean;
  readonly warnings: readonly string[];
}

/** Names that the agent uses for units of its own. */
export const RESERVED_PREFIX = 'flotilla-internal-';

interface UnitDraft {
  readonly metadata: { readonly name: string };
  readonly spec: UnitSpec;
}

/** What judging a Unit finds out on its way. */
export interface CheckedUnit<Workload = WorkloadText> extends Pick<CompiledUnit, 'unitName' | 'rules' | 'warnings'> {
  readonly workload: Workload;
  readonly instanceNames: readonly string[];
}

/** Judges what the schema cannot. Throws a UnitError that names the field, the line and the cause. */
export function compileUnit(unit: UnitDraft): CompiledUnit {
  const instances = new Map<string, Rules>();
  const { workload, unitName, rules, instanceNames, warnings } = judge(unit, parseWorkload, instances);
  if (instances.size === 0) {
    const shared = JSON.stringify(rules).includes('%') ? undefined : resolveRules(rules, unitName);
    for (const name of instanceNames) instances.set(name, shared ?? resolveRules(rules, name));
  }
  return { unitName, rules, instances, job: isJob(workload), warnings, ...workload };
}

/** Throws as `compileUnit` does, but makes no hashes and keeps no instance's rules. */
export function checkUnit(unit: UnitDraft): CheckedUnit {
  return judge(unit, readWorkload);
}

/** `resolved` takes each instance's rules, if judging needs them. */
function judge<Workload extends WorkloadText>(
  unit: UnitDraft,
  read: (revision: RevisionSpec) => Workload,
  resolved?: Map<string, Rules>,
): CheckedUnit<Workload> {
  const { spec } = unit;
  const unitName = unitNameOf(unit);
  const quadlet = quadletTypeOf(spec.unitName ?? '');
  const { dropIn } = spec;
  const target = targetOf(unitName);
  checkName('spec.unitName', target);
  if (quadlet && dropIn)
    throw new UnitError('spec.dropIn', `needs a systemd unit such as ${target}, not a Quadlet file`);
  if (quadlet) checkQuadletName(spec.unitName ?? '', quadlet);
  if (unitName.length > LIMITS.nameLength)
    throw new UnitError(
      'spec.dropIn',
      `is too long: with its unit's name, the limit is ${LIMITS.nameLength} characters`,
    );
  checkSize(spec);
  const workload = read(revisionOf(workloadOf({ ...spec, unitName: declaredNameOf(unit) }), spec.signature));
  const { entries } = workload;
  if (entries.length === 0 && needsSettings(spec, quadlet)) throw new UnitError('spec.content', 'has no settings');
  if (quadlet) checkQuadlet(entries, spec.files);
  const declared = mergeRules(readXFleet(entries), spec.placement);
  const written = quadlet ? quadletRules(declared, entries) : declared;
  checkRules(written);
  const rules = withTolerations(spec, dropIn ? dropInRules(spec, entries, written) : written);
  checkHostFiles(spec.hostFiles);
  checkLossPolicy(spec, rules, workload);
  checkReload(spec, workload);

  const names = isDeliveredTemplate(unitName, spec, rules) ? [unitName] : instanceNames(unitName, spec);
  checkRuleVolume(rules, names);
  for (const name of rules.machineOf.length > 0 ? names : []) {
    const own = resolveRules(rules, name);
    checkResolvedRules(own);
    resolved?.set(name, own);
  }
  const { type } = splitUnitName(target);
  const isService = type === 'service';
  const probeable = isService && !isJob(workload) && !(dropIn && isTemplate(target));
  checkPorts(spec.ports ?? [], isService && !names.some(isTemplate));
  checkSupplies(spec, isService);
  checkProbing(spec, probeable, names.length > 0 ? names : [instanceName(unitName, '1')]);

  return {
    workload,
    unitName,
    rules,
    instanceNames: names,
    warnings: [
      ...sectionWarnings(quadlet ?? type, entries),
      ...supplyWarnings(spec, entries),
      ...tolerationWarnings(spec),
      ...(dropIn
        ? dropInWarnings(entries)
        : installWarnings({
            entries,
            name: names[0] ?? unitName,
            job: isJob(workload),
            loaded: spec.desiredState === 'loaded',
          })),
      ...(spec.onMachineLoss === 'fence' ? fenceWarnings(entries) : []),
    ],
  };
}

/** A volume, a network or a pod needs nothing but its section, and a drop-in may be there for its files. */
function needsSettings({ dropIn, files, filesFrom, hostFiles }: UnitSpec, quadlet: QuadletType | undefined): boolean {
  return dropIn ? ![files, filesFrom, hostFiles].some(ifUsed) : (quadlet ?? 'container') === 'container';
}

function checkName(field: string, name: string): void {
  const problem = unitNameProblem(name);
  if (problem) throw new UnitError(field, problem);
  if (name.startsWith(RESERVED_PREFIX))
    throw new UnitError(field, `names that start with ${RESERVED_PREFIX} are the agent's own`);
}

function checkQuadletName(name: string, type: QuadletType): void {
  if (name === `.${type}`) throw new UnitError('spec.unitName', `${quote(name)} has no name before its type`);
  if (type !== 'container' && name.includes('@'))
    throw new UnitError('spec.unitName', `${quote(name)}: of Quadlet files, only a container can be a template`);
}

export function checkSize({ content, files = {}, hostFiles = {}, secrets = {} }: UnitSpec): void {
  const texts = Object.values(files);
  if (texts.length > LIMITS.files)
    throw new UnitError('spec.files', `has ${texts.length} files; the limit is ${LIMITS.files}`);
  const encrypted = Object.values(secrets).flatMap(({ age }) => age ?? []);
  const bytes = [content, ...texts, ...Object.values(hostFiles).map((each) => each.content), ...encrypted].reduce(
    (sum, text) => sum + Buffer.byteLength(text),
    0,
  );
  if (bytes > LIMITS.unitBytes) {
    throw new UnitError(
      'spec',
      `${encrypted.length > 0 ? 'content, files and secrets' : 'content and files'} hold ${bytes} bytes; the limit is ${LIMITS.unitBytes}`,
    );
  }
}

/** A template with no instances of its own, beside a socket with Accept=yes: systemd makes one for each connection. */
function isDeliveredTemplate(
  unitName: string,
  { replicas, instances = [], desiredState }: UnitSpec,
  rules: Rules,
): boolean {
  if (!isTemplate(unitName) || !unitName.endsWith('.service') || replicas !== undefined || instances.length > 0)
    return false;
  const { global, machineOf } = rules;
  const isPlain = (name: string): boolean => !name.includes('%i') && !isTemplate(name);
  return global
    ? desiredState === 'loaded'
    : machineOf.every(isPlain) && machineOf.some((name) => name.endsWith('.socket'));
}

/** Only its host knows whether a drop-in's unit can. */
function checkReload({ update, dropIn }: UnitSpec, workload: WorkloadText): void {
  if (update?.reload && !dropIn && (isJob(workload) || !canReload(workload.entries)))
    throw new UnitError(
      'spec.update.reload',
      'needs a service that stays up and has ExecReload= or Type=notify-reload',
    );
}

function instanceNames(unitName: string, { replicas, instances = [] }: UnitSpec): string[] {
  const field = instances.length > 0 ? 'spec.instances' : 'spec.replicas';
  if (!isTemplate(unitName)) {
    if (replicas === undefined && instances.length === 0) return [unitName];
    throw new UnitError(field, `needs a template: set unitName to a name such as web@.service, not ${quote(unitName)}`);
  }
  if (replicas !== undefined && instances.length > 0) throw new UnitError(field, 'cannot be used with spec.replicas');
  if (new Set(instances).size < instances.length) throw new UnitError(field, 'names an instance twice');
  const suffixes = replicas === undefined ? instances : Array.from({ length: replicas }, (_, i) => String(i + 1));
  const names = suffixes.map((suffix) => instanceName(unitName, suffix));
  for (const name of replicas === undefined ? names : names.slice(-1)) checkName(field, name);
  return names;
}

function checkLossPolicy({ onMachineLoss, persistent }: UnitSpec, rules: Rules, workload: WorkloadText): void {
  if (persistent && onMachineLoss === 'fence') {
    throw new UnitError(
      'spec.persistent',
      'cannot be used with onMachineLoss: fence, which must not start without a lease',
    );
  }
  if (persistent && !rules.global && !rules.machineID && onMachineLoss !== 'wait') {
    throw new UnitError(
      'spec.persistent',
      'needs a unit that never moves: global, pinned by machineID, or onMachineLoss: wait',
    );
  }
  const leak = onMachineLoss === 'fence' && certainLeak(workload);
  if (leak) throw contentError(leak.line, `${leak.cause}, which defeats onMachineLoss: fence`);
}

function sectionWarnings(type: string, entries: readonly Entry[]): string[] {
  const ofQuadlet = quadletType.options.some((each) => each === type) ? ['Service', 'Quadlet'] : [];
  const known = ['Unit', 'Install', sectionOf(type), ...ofQuadlet];
  const stray = entries.find(({ section }) => !known.includes(section) && !section.startsWith('X-'));
  if (!stray) return [];
  const { line, section } = stray;
  return [`line ${line}: systemd ignores the section ${quote(section)} in a ${type}${suggestion(section, known)}`];
}

function fenceWarnings(entries: readonly Entry[]): string[] {
  const leak = likelyLeak(entries);
  return leak ? [`line ${leak.line}: ${leak.cause}, where fencing cannot kill it`] : [];
}
