import { withDropIn } from './drop-in.ts';
import { EXTENSIONS } from './extensions.ts';
import { isRecord } from './json.ts';
import { quadletTypeOf, systemdName } from './quadlet.ts';
import type { LossPolicy } from './unit.ts';

/**
 * All that a Unit can put on a host, with the defaults written out. The revision's name, the run digest, the signature
 * and the host's record derive from it, so nothing reaches a host that one of them misses.
 */
export interface Workload {
  /** A template's has no instance, and a drop-in's is its path. */
  readonly unitName: string;
  readonly content: string;
  readonly files: Readonly<Record<string, string>>;
  readonly terms: Terms;
  /** The newer fields that it uses. While there are none, its hashes and its signature are those of format 1. */
  readonly extensions: Readonly<Record<string, unknown>>;
}

/**
 * How it may be run. Assignments carry these, so a Revision holds them only to have its signature checked. Frozen: a
 * new signed field is an extension, whatever it is about.
 */
export interface Terms {
  readonly instances: readonly string[];
  readonly persistent: boolean;
  readonly onMachineLoss: LossPolicy;
}

/** Frozen: signatures are made over these. */
const DEFAULT_TERMS: Terms = { instances: [], persistent: false, onMachineLoss: 'move' };

/** A Workload as a Unit's spec has it: flat, and with defaults left out. */
export type WorkloadFields = Pick<Workload, 'unitName' | 'content'> &
  Partial<Pick<Workload, 'files'> & Terms> &
  Readonly<Record<string, unknown>>;

const FIELD_NAMES = [
  'unitName',
  'content',
  'files',
  'filesFrom',
  ...Object.keys(DEFAULT_TERMS),
  ...Object.keys(EXTENSIONS),
];

export function workloadOf(fields: WorkloadFields): Workload {
  const { unitName, content, files = {} } = fields;
  const name = withDropIn(systemdName(unitName), fields.dropIn);
  return { unitName: name, content, files, terms: termsOf(fields), extensions: extensionsOf(fields) };
}

/** A Quadlet file's name gives the extension `quadlet`. All others are fields of the spec. */
export function extensionsOf(spec: Readonly<Record<string, unknown>>): Workload['extensions'] {
  const used: Record<string, unknown> = {};
  for (const name in EXTENSIONS) if (ifUsed(spec[name]) !== undefined) used[name] = spec[name];
  const quadlet = quadletTypeOf(String(spec.unitName));
  return quadlet ? { ...used, quadlet } : used;
}

export function termsOf(given: Partial<Terms> = {}): Terms {
  const {
    instances = DEFAULT_TERMS.instances,
    persistent = DEFAULT_TERMS.persistent,
    onMachineLoss = DEFAULT_TERMS.onMachineLoss,
  } = given;
  return { instances, persistent, onMachineLoss };
}

/** The opposite of `termsOf`. */
export function withoutDefaults({ instances, persistent, onMachineLoss }: Terms): Partial<Terms> {
  return {
    instances: ifUsed(instances),
    persistent: persistent || undefined,
    onMachineLoss: onMachineLoss === DEFAULT_TERMS.onMachineLoss ? undefined : onMachineLoss,
  };
}

/** An empty list or map means the same as none, so that writing one out restarts nothing and voids no signature. */
export function ifUsed<T>(value: T): T | undefined {
  const empty = (Array.isArray(value) || isRecord(value)) && Object.keys(value).length === 0;
  return empty ? undefined : value;
}

export function usedOf(fields: Readonly<Record<string, unknown>>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => ifUsed(value) !== undefined));
}

/** The fields of this spec that its signature speaks for, even where they are absent. */
export function signedFields(spec: Readonly<Record<string, unknown>>): readonly string[] {
  return spec.signature ? FIELD_NAMES : [];
}
