import { LIMITS } from '../crd/limits.ts';
import { type QuadletType, quadletType, quadletTypeOf } from '../crd/quadlet.ts';
import { revisionOf } from '../crd/revision.ts';
import type { UnitSpec } from '../crd/unit.ts';
import { workloadOf } from '../crd/workload.ts';
import { certainLeak, likelyLeak } from './containment.ts';
import { canReload } from './drivers/service.ts';
import { contentError, quote, suggestion, UnitError } from './error.ts';
import { installWarnings } from './install.ts';
import { instanceName, isTemplate, splitUnitName, unitNameProblem } from './name.ts';
import { unitNameOf } from './object-names.ts';
import { checkPorts } from './ports.ts';
import { checkProbing } from './probes.ts';
import { checkQuadlet, quadletRules } from './quadlet.ts';
import { checkResolvedRules, checkRules, checkRuleVolume, mergeRules, type Rules, resolveRules } from './rules.ts';
import { checkSupplies, supplyWarnings } from './supplies.ts';
import { type Entry, sectionOf } from './syntax.ts';
import { isJob, type ParsedWorkload, parseWorkload } from './workload.ts';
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

/** Judges what the schema cannot. Throws a UnitError that names the field, the line and the cause. */
export function compileUnit(unit: { metadata: { name: string }; spec: UnitSpec }): CompiledUnit {
  const { spec } = unit;
  const unitName = unitNameOf(unit);
  const quadlet = quadletTypeOf(spec.unitName ?? '');
  checkName('spec.unitName', unitName);
  if (quadlet) checkQuadletName(spec.unitName ?? '', quadlet);
  checkSize(spec);
  const workload = parseWorkload(
    revisionOf(workloadOf({ ...spec, unitName: spec.unitName ?? unitName }), spec.signature),
  );
  const { entries } = workload;
  // A volume, a network or a pod needs nothing but its section.
  if (entries.length === 0 && (quadlet ?? 'container') === 'container')
    throw new UnitError('spec.content', 'has no settings');
  if (quadlet) checkQuadlet(entries, spec.files);
  const declared = mergeRules(readXFleet(entries), spec.placement);
  const rules = quadlet ? quadletRules(declared, entries) : declared;
  checkRules(rules);
  checkLossPolicy(spec, rules, workload);
  checkReload(spec, workload);

  const names = isDeliveredTemplate(unitName, spec, rules) ? [unitName] : instanceNames(unitName, spec);
  checkRuleVolume(rules, names);
  const instances = new Map(names.map((name) => [name, resolveRules(rules, name)]));
  for (const resolved of instances.values()) checkResolvedRules(resolved);
  const isService = splitUnitName(unitName).type === 'service';
  const probeable = isService && !isJob(workload);
  checkPorts(spec.ports ?? [], isService && !names.some(isTemplate));
  checkSupplies(spec, isService);
  checkProbing(spec, probeable, names.length > 0 ? names : [instanceName(unitName, '1')]);

  return {
    ...workload,
    unitName,
    rules,
    instances,
    job: isJob(workload),
    warnings: [
      ...sectionWarnings(quadlet ?? splitUnitName(unitName).type, entries),
      ...supplyWarnings(spec, entries),
      ...installWarnings({
        entries,
        name: names[0] ?? unitName,
        job: isJob(workload),
        loaded: spec.desiredState === 'loaded',
      }),
      ...(spec.onMachineLoss === 'fence' ? fenceWarnings(entries) : []),
    ],
  };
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

function checkSize({ content, files = {}, secrets = {} }: UnitSpec): void {
  const texts = Object.values(files);
  if (texts.length > LIMITS.files)
    throw new UnitError('spec.files', `has ${texts.length} files; the limit is ${LIMITS.files}`);
  const encrypted = Object.values(secrets).flatMap(({ age }) => age ?? []);
  const bytes = [content, ...texts, ...encrypted].reduce((sum, text) => sum + Buffer.byteLength(text), 0);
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

function checkReload({ update }: UnitSpec, workload: ParsedWorkload): void {
  if (update?.reload && (isJob(workload) || !canReload(workload.entries)))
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

function checkLossPolicy({ onMachineLoss, persistent }: UnitSpec, rules: Rules, workload: ParsedWorkload): void {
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
  const ofQuadlet = quadletType.safeParse(type).success ? ['Service', 'Quadlet'] : [];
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
