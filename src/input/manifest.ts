import { BATCH, KUBECTL_LAST_APPLIED } from '../crd/annotations.ts';
import { configMapManifest } from '../crd/config-map.ts';
import { MachineKind } from '../crd/machine.ts';
import { API_VERSION, type Draft, draft, KIND_NAMES, type Kind } from '../crd/resource.ts';
import { SourceKind } from '../crd/source.ts';
import { UnitKind } from '../crd/unit.ts';
import type { z } from '../crd/zod.ts';
import { quote, suggestion, UnitError } from '../unit/error.ts';
import { type Complain, conform } from './conform.ts';
import { type Entry, unitEntry } from './entry.ts';
import { DECLARED_KINDS, type Manifest, manifestSchema } from './envelope.ts';
import type { InputFile } from './files.ts';
import type { Report } from './problems.ts';
import { requestWarnings } from './requests.ts';
import { type Field, isNull, lineAt, type Tree, textAt, treeAt, without } from './tree.ts';

const SCHEMAS = {
  Unit: manifestSchema(UnitKind),
  Machine: manifestSchema(MachineKind),
  Source: manifestSchema(SourceKind),
};
const DECLARED_NAMES = DECLARED_KINDS.map(({ name }) => name);

/** What stores, kubectl and editors add to a document. */
const NOT_THE_USERS = [
  ['status'],
  ['$schema'],
  ...[
    'uid',
    'resourceVersion',
    'generation',
    'creationTimestamp',
    'deletionTimestamp',
    'deletionGracePeriodSeconds',
    'managedFields',
    'selfLink',
    'namespace',
    'finalizers',
    'ownerReferences',
  ].map((key) => ['metadata', key]),
  ...[KUBECTL_LAST_APPLIED, BATCH].map((key) => ['metadata', 'annotations', key]),
];

/** Keys of a kustomization that leave its resources as they are. */
const PLAIN_KUSTOMIZATION = ['apiVersion', 'kind', 'metadata', 'resources', 'namespace'];

/** The objects in one document: itself, or the items of a list. */
export function* readDocument(tree: Tree, file: InputFile, report: Report): Generator<Entry> {
  const origin = { file: file.path, line: tree.line };
  const kind = textAt(tree, 'kind');
  const items = tree.type === 'list' ? tree : (kind ?? 'List').endsWith('List') ? treeAt(tree, 'items') : undefined;
  if (items?.type === 'list') {
    for (const item of items.items) if (!isNull(item)) yield* readDocument(item, file, report);
  } else if (kind === 'ConfigMap' && report.onConfigMap) {
    const written = NOT_THE_USERS.filter((path) => path.at(-1) !== 'namespace').reduce(without, tree);
    const manifest = conform(configMapManifest, written, complaintsTo(report, file.path, tree));
    if (manifest) report.onConfigMap(manifest);
  } else if (isMeantForUs(tree)) {
    const input = readObject(tree, file.path, report);
    if (input) yield input;
  } else if (tree.type === 'map' && /(^|[\\/])kustomization\.ya?ml$/.test(file.path)) {
    const plain = file.found && [...tree.fields.keys()].every((key) => PLAIN_KUSTOMIZATION.includes(key));
    const advice = 'to use it, pipe `kubectl kustomize` into `-f -`';
    if (plain) report.warning(origin, `skipped, and the folder is read as it is; ${advice}`);
    else report.problem(origin, `a kustomization is not followed; ${advice}`);
  } else {
    const what = kind ? `the kind ${quote(kind)} is not of ${API_VERSION}` : 'not a manifest with apiVersion and kind';
    if (file.found) report.warning(origin, `skipped: ${what}`);
    else report.problem(origin, what);
  }
}

/** Errs towards yes: a Unit that is skipped for a typing mistake could be pruned. */
function isMeantForUs(tree: Tree): boolean {
  const apiVersion = textAt(tree, 'apiVersion') ?? '';
  const kind = textAt(tree, 'kind') ?? '';
  if (/flotilla/i.test(apiVersion) || suggestion(apiVersion, [API_VERSION]) || /^unit$/i.test(kind)) return true;
  if (kind && apiVersion.includes('/')) return false;
  if (kind && apiVersion) return DECLARED_NAMES.some((name) => name === kind);
  const keys = tree.type === 'map' ? [...tree.fields.keys()] : [];
  return suggestion(kind, DECLARED_NAMES) !== '' || keys.some((key) => /^(spec|unitName)$/i.test(key));
}

function complaintsTo(report: Report, file: string, tree: Tree): Complain {
  return (path, problem) =>
    report.problem({ file, line: lineAt(tree, path) }, `${path.join('.').slice(0, 200)}: ${problem}`);
}

function readObject(written: Tree, file: string, report: Report): Entry | undefined {
  const tree = cleaned(written);
  const origin = { file, line: tree.line };
  const kind = textAt(tree, 'kind') ?? '';
  const complain = complaintsTo(report, file, tree);
  const read = <Spec>(of: Kind<Spec>, schema: z.ZodType<Manifest<Spec>>): Draft<Spec> | undefined => {
    const manifest = conform(schema, tree, complain);
    return manifest && draft(of, manifest.metadata, manifest.spec);
  };

  if (kind === 'Machine') {
    const machine = read(MachineKind, SCHEMAS.Machine);
    return machine && { kind, draft: machine, origin };
  }
  if (kind === 'Source') {
    const source = read(SourceKind, SCHEMAS.Source);
    return source && { kind, draft: source, origin };
  }
  if (kind === 'Unit') {
    checkCount(tree, complain);
    const unit = read(UnitKind, SCHEMAS.Unit);
    if (!unit) return undefined;
    try {
      const entry = unitEntry(unit, origin, false);
      for (const [key, warning] of requestWarnings(entry.unitName, unit.metadata.annotations)) {
        report.warning({ file, line: lineAt(tree, ['metadata', 'annotations', key]) }, `${key}: ${warning}`);
      }
      return entry;
    } catch (error) {
      if (!(error instanceof UnitError)) throw error;
      report.problem({ file, line: lineOfMistake(tree, error) }, error.message);
    }
  } else if (KIND_NAMES.some((name) => name === kind)) {
    report.warning(origin, `skipped: only the controllers write ${kind}s`);
  } else {
    const given = kind ? `, not ${quote(kind)}${suggestion(kind, DECLARED_NAMES)}` : '';
    complain(['kind'], `must be one of ${DECLARED_NAMES.join(', ')}${given}`);
  }
  return undefined;
}

/** Two slips that fit the schema, and would stop a template's instances. */
function checkCount(unit: Tree, complain: Complain): void {
  if (/^[0-9]+$/.test(textAt(unit, 'spec', 'instances') ?? '')) {
    complain(['spec', 'instances'], 'is a list of names in [ ]; for a count, use replicas');
  }
  const given = ['replicas', 'instances'].filter((field) => treeAt(unit, 'spec', field));
  if (given[0] && given.every((field) => isNull(treeAt(unit, 'spec', field) ?? unit))) {
    complain(['spec', given[0]], 'has no value; to run nothing, write replicas: 0');
  }
}

/** Drops what is not the user's, and `x-` keys, which hold anchors. A missing spec is an empty one. */
function cleaned(written: Tree): Tree {
  const tree = NOT_THE_USERS.reduce(without, written);
  if (tree.type !== 'map') return tree;
  const fields = new Map<string, Field>();
  for (const [key, field] of tree.fields) if (!key.startsWith('x-')) fields.set(key, field);
  const { line, value } = fields.get('spec') ?? { line: tree.line };
  if (!value || isNull(value)) fields.set('spec', { line, value: { type: 'map', line, fields: new Map() } });
  const kept: Tree = { type: 'map', line: tree.line, fields };
  const annotations = treeAt(tree, 'metadata', 'annotations');
  return annotations?.type === 'map' && annotations.fields.size === 0
    ? without(kept, ['metadata', 'annotations'])
    : kept;
}

function lineOfMistake(tree: Tree, { field, line }: UnitError): number {
  const content = treeAt(tree, 'spec', 'content');
  if (line !== undefined && content?.type === 'scalar' && content.style === 'literal') return content.line + line;
  return lineAt(tree, field.startsWith('spec') ? field.split('.') : ['spec', 'placement']);
}
