import { AssignmentKind, type AssignmentSpec } from '../../../crd/assignment.ts';
import { isDropIn } from '../../../crd/drop-in.ts';
import { endpointLists } from '../../../crd/endpoint.ts';
import { FEATURES, missingFeature } from '../../../crd/features.ts';
import { portNumbers } from '../../../crd/port.ts';
import { RevisionKind } from '../../../crd/revision.ts';
import { z } from '../../../crd/zod.ts';
import type { Host } from '../../../systemd/host.ts';
import type { UnitState } from '../../../systemd/systemd.ts';
import { instanceNameProblem, isSlice, isTemplate } from '../../../unit/name.ts';
import { parseWorkload } from '../../../unit/workload.ts';
import type { HostBindings } from './bindings.ts';
import { runSchema } from './run.ts';
import { stoppingSchema } from './stopping.ts';
import { ticksSchema } from './ticks.ts';
import { type Vitals, vitalsSchema } from './vitals.ts';

const seen = z.object({ store: z.string(), era: z.int(), tenure: z.string() });
/** In which store, and under which holding of the Lease, an Assignment was last seen alive. */
export type Seen = z.infer<typeof seen>;

/** Checks a value, and keeps the fields of newer versions that parsing it would strip. */
function whole<T>(schema: z.ZodType<T>): z.ZodType<T> {
  return z.custom<T>((value) => schema.safeParse(value).success);
}

const notedAssignment = z.object({
  name: z.string(),
  uid: z.string(),
  generation: z.int(),
  version: z.number(),
  spec: whole(AssignmentKind.spec),
});

/** A change of a drop-in that its unit has yet to bear out. The record itself is already as after the change. */
const trial = z.object({
  /** `written`: systemd has read the files. `asked`: the unit has been given its job. */
  phase: z.enum(['begun', 'written', 'asked']),
  job: z.enum(['restart', 'reload', 'none']),
  /** False for a removal from a unit that did not serve anyway. */
  judged: z.boolean(),
  /** Uptimes. */
  at: z.number(),
  servingSince: z.number().optional(),
  /** It is to be undone, for this reason. An empty one blames nothing: something else is wanted now. */
  failure: z.string().optional(),
  previous: z.object({ assignment: notedAssignment, revision: whole(RevisionKind.spec), run: runSchema }),
});
export type Trial = z.infer<typeof trial>;

const unitRecord = z.looseObject({
  /** `formatOf` the record, as it was last saved. */
  format: z.int(),
  assignment: notedAssignment,
  seen,
  /** What the unit's files hold. With it they can be repaired while the store is away. */
  revision: whole(RevisionKind.spec),
  /** The ports that were chosen for it. */
  ports: portNumbers.optional(),
  /** Its secrets as the leader has sealed them, and a digest that tells other values from the same ones sealed anew. */
  secrets: z.object({ sealed: z.string(), digest: z.string() }).optional(),
  endpoints: endpointLists.optional(),
  /** The service that Podman has made of a Quadlet file. */
  generated: z.string().optional(),
  /** Every file and link that may exist for this unit. */
  paths: z.array(z.string()),
  /** False while files are being changed, until systemd has read them. */
  settled: z.boolean(),
  run: runSchema,
  /** Losing them loses only counts, so a form that this version cannot read is no reason to disown the unit. */
  vitals: vitalsSchema.optional().catch(undefined),
  stopping: stoppingSchema.optional().catch(undefined),
  ticks: ticksSchema.optional().catch(undefined),
  trial: trial.optional(),
  /** A change of a drop-in that has failed here, and is not tried again. */
  undone: z.object({ purpose: z.string(), message: z.string() }).optional(),
});

/**
 * The mark of ownership: a unit is the agent's if and only if it has a record. The record is written before the
 * unit's first file and removed after its last. Newer agents must read this format.
 */
export type UnitRecord = z.infer<typeof unitRecord>;

/** What a record holds beyond its revision. */
export type Supply = Pick<UnitRecord, 'ports' | 'secrets' | 'endpoints' | 'generated'>;

export type TrackedRecord = UnitRecord & { readonly vitals: Vitals };

/** The records on one host. Each lasts as long as its unit's files: until the next boot, or on disk. */
export class Records {
  readonly #host: Host;
  readonly #bindings: HostBindings | undefined;
  readonly #records = new Map<string, UnitRecord>();
  /** Units with a record that this version cannot read. They are left alone. */
  readonly unreadable = new Set<string>();
  /** Grows with every change. */
  changes = 0;

  constructor(host: Host, bindings?: HostBindings) {
    this.#host = host;
    this.#bindings = bindings;
  }

  async load(): Promise<void> {
    const { files } = this.#host;
    // A crash while a record moves leaves two. The one on disk knows all paths.
    for (const folder of [this.#folder(false), this.#folder(true)]) {
      for (const file of await files.list(folder)) {
        const name = file.replace('.d+', '.d/');
        const record = parseRecord(name, (await files.read(`${folder}/${file}`)) ?? '');
        if (record && this.#records.has(name)) await this.#remove(name, false);
        if (record) this.#records.set(name, record);
        else this.unreadable.add(name);
      }
    }
    // An older agent has noted none.
    for (const { assignment, run, vitals } of this.all()) await this.#bindings?.follow(assignment.spec, run, vitals);
  }

  get size(): number {
    return this.#records.size;
  }

  get(name: string): UnitRecord | undefined {
    return this.#records.get(name);
  }

  names(): string[] {
    return [...this.#records.keys()];
  }

  all(): UnitRecord[] {
    return [...this.#records.values()];
  }

  async save(record: UnitRecord): Promise<void> {
    const name = nameOf(record);
    const previous = this.#records.get(name);
    if (previous === record) return;
    await this.#bindings?.follow(record.assignment.spec, record.run, record.vitals);
    const durable = this.isDurable(record);
    const text = `${JSON.stringify({ ...record, format: formatOf(record) })}\n`;
    await this.#host.files.write(this.#path(name, durable), text, { secret: true, durable });
    if (previous && this.isDurable(previous) !== durable) await this.#remove(name, !durable);
    this.#records.set(name, record);
    this.changes++;
  }

  async forget(name: string): Promise<void> {
    await this.#remove(name, false);
    await this.#remove(name, true);
    this.#records.delete(name);
    this.#bindings?.confirm(name);
    this.changes++;
  }

  isDurable(record: UnitRecord): boolean {
    return (
      isDropIn(nameOf(record)) || record.paths.some((path) => path.startsWith(`${this.#host.folders.persistentUnits}/`))
    );
  }

  #remove(name: string, durable: boolean): Promise<void> {
    return this.#host.files.remove(this.#path(name, durable), { durable });
  }

  #path(name: string, durable: boolean): string {
    return `${this.#folder(durable)}/${name.replace('/', '+')}`;
  }

  #folder(durable: boolean): string {
    return `${durable ? this.#host.folders.state : this.#host.folders.runtime}/units`;
  }
}

export function nameOf(record: UnitRecord): string {
  return record.assignment.spec.unitName;
}

/** Failures in a row: runs that ended for good, or crashes that are not yet past. */
export function failuresOf({ run, vitals }: UnitRecord): number {
  const crashes = vitals?.crashes?.recent ? vitals.crashes.count : 0;
  return Math.max(run.failures, crashes);
}

export function isFenced({ spec }: { readonly spec: { readonly fenceGraceSeconds?: number | undefined } }): boolean {
  return spec.fenceGraceSeconds !== undefined;
}

/** A slice that has members is never stopped. It has been asked to, and that is as far as it goes. */
export function isLeftToMembers(record: UnitRecord, { job }: UnitState): boolean {
  return isSlice(nameOf(record)) && record.stopping !== undefined && job === '';
}

/** A template is only ever there for its socket to start. */
export function isLaunched({ desiredState, unitName }: AssignmentSpec): boolean {
  return desiredState === 'launched' && !isTemplate(unitName);
}

/**
 * An agent that knows only format 1 would drop a newer field and restart the unit, and cannot ask systemd about a
 * template. Format 2 makes it keep away.
 */
function formatOf(record: UnitRecord): number {
  return parseWorkload(record.revision).features.length > 0 || isTemplate(nameOf(record)) ? 2 : 1;
}

function parseRecord(name: string, text: string): UnitRecord | undefined {
  try {
    const record = unitRecord.parse(JSON.parse(text));
    // Repairing a newer agent's unit would leave out the part that this one does not support.
    if (missingFeature(parseWorkload(record.revision).features, FEATURES)) return undefined;
    if (record.format !== formatOf(record)) return undefined;
    return nameOf(record) === name && !instanceNameProblem(name) ? record : undefined;
  } catch {
    return undefined;
  }
}
