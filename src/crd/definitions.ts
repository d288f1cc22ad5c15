/** The CustomResourceDefinitions: each kind's schema, plus what only Kubernetes needs to know about it. */

import { KINDS, pluralOf } from './kinds.ts';
import { type OpenApiSchema, toOpenApi } from './openapi.ts';
import { type CustomKind, GROUP } from './resource.ts';
import { SCHEMA_ADDITIONS } from './schema-additions.ts';

/** On each definition: the store format that its objects have. */
export const FORMAT_ANNOTATION = `${GROUP}/format`;

interface Column {
  readonly name: string;
  readonly type: 'string' | 'integer' | 'boolean' | 'date';
  readonly jsonPath: string;
  /** 1 shows only with `-o wide`. */
  readonly priority?: 1;
}

interface Presentation {
  readonly shortName: string;
  /** People write the spec, so a field that the schema lacks is a mistake and not a newer version's. */
  readonly handWritten: boolean;
  readonly columns: readonly Column[];
  readonly selectable?: readonly string[];
}

const column = (name: string, jsonPath: string, type: Column['type'] = 'string'): Column => ({ name, type, jsonPath });
const wide = (narrow: Column): Column => ({ ...narrow, priority: 1 });
const condition = (type: string, field: string): string => `.status.conditions[?(@.type=="${type}")].${field}`;

const PRESENTATIONS: Readonly<Record<CustomKind, Presentation>> = {
  Unit: {
    shortName: 'flu',
    handWritten: true,
    columns: [
      column('Unit', '.status.unitName'),
      column('Desired', '.status.desired', 'integer'),
      column('Updated', '.status.updated', 'integer'),
      column('Available', '.status.ready', 'integer'),
      column('Ready', condition('Ready', 'status')),
      column('Reason', condition('Ready', 'reason')),
      column('Restarts', '.status.restarts', 'integer'),
      wide(column('Serving', '.status.serving', 'integer')),
      wide(column('Message', condition('Ready', 'message'))),
    ],
  },
  Revision: {
    shortName: 'flr',
    handWritten: false,
    columns: [column('Unit', '.spec.unitName')],
    selectable: ['.spec.unitName'],
  },
  Machine: {
    shortName: 'flm',
    handWritten: true,
    columns: [
      column('Ready', condition('Ready', 'status')),
      column('Reason', condition('Ready', 'reason')),
      column('Cordoned', '.spec.unschedulable', 'boolean'),
      column('Drained', condition('Drained', 'status')),
      column('Held', condition('Held', 'status')),
      column('Address', '.status.agent.address'),
      column('Version', '.status.agent.version'),
      wide(column('Node-Cordoned', '.status.node.unschedulable', 'boolean')),
      wide(column('ID', '.status.agent.id')),
    ],
  },
  Assignment: {
    shortName: 'fla',
    handWritten: false,
    columns: [
      column('Unit', '.spec.unitName'),
      column('Machine', '.spec.machine'),
      column('Desired', '.spec.desiredState'),
      column('Outcome', '.status.outcome'),
      column('Active', '.status.activeState'),
      column('Sub', '.status.subState'),
      column('Restarts', '.status.restarts', 'integer'),
      column('Reason', '.status.reason'),
      wide(column('Revision', '.status.revision')),
      wide(column('Message', '.status.message')),
    ],
    selectable: ['.spec.machine', '.spec.unit', '.spec.unitName'],
  },
  Source: {
    shortName: 'fls',
    handWritten: true,
    // No column for the repository: its address may hold credentials.
    columns: [
      column('Ref', '.spec.ref'),
      column('Commit', '.status.commit'),
      column('Ready', condition('Ready', 'status')),
      column('Reason', condition('Ready', 'reason')),
      wide(column('Error', '.status.lastError')),
    ],
  },
};

export const CUSTOM_KINDS: readonly CustomKind[] = ['Unit', 'Revision', 'Machine', 'Assignment', 'Source'];

export function definitionName(kind: CustomKind): string {
  return `${pluralOf(kind)}.${GROUP}`;
}

/** Holds no empty list and nothing that the API server would drop, so that a diff against the cluster is empty. */
export function customResourceDefinition(kind: CustomKind, format: number): object {
  const { shortName, columns, selectable } = PRESENTATIONS[kind];
  const scale = { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' };
  const version = {
    name: 'v1',
    served: true,
    storage: true,
    subresources: KINDS[kind].status && { status: {}, scale: kind === 'Unit' ? scale : undefined },
    selectableFields: selectable?.map((jsonPath) => ({ jsonPath })),
    additionalPrinterColumns: [...columns, column('Age', '.metadata.creationTimestamp', 'date')],
    schema: { openAPIV3Schema: objectSchema(kind) },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: definitionName(kind), annotations: { [FORMAT_ANNOTATION]: String(format) } },
    spec: {
      group: GROUP,
      scope: 'Cluster',
      names: {
        kind,
        listKind: `${kind}List`,
        plural: pluralOf(kind),
        singular: kind.toLowerCase(),
        shortNames: [shortName],
        categories: ['flotilla'],
      },
      versions: [version],
    },
  };
}

function objectSchema(kind: CustomKind): OpenApiSchema {
  const { description, spec, status } = KINDS[kind];
  const additions = SCHEMA_ADDITIONS[kind];
  const specSchema = toOpenApi(spec, 'spec', { open: !PRESENTATIONS[kind].handWritten, additions });
  const statusSchema = status && toOpenApi(status, 'status', { open: true, additions });
  return {
    description,
    type: 'object',
    required: specSchema.required ? ['spec'] : undefined,
    properties: {
      apiVersion: { type: 'string' },
      kind: { type: 'string' },
      metadata: { type: 'object' },
      spec: { description: 'What is wanted.', ...specSchema },
      ...(statusSchema && { status: { description: 'What was last observed.', ...statusSchema } }),
    },
  };
}
