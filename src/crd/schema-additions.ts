/**
 * What the API server enforces beyond the schemas. Each rule on a Unit repeats a check of `compileUnit`, so that
 * `kubectl apply` fails at once. None may refuse a Unit that `compileUnit` accepts.
 */

import { LIMITS } from './limits.ts';
import type { OpenApiSchema, Validation } from './openapi.ts';
import type { CustomKind } from './resource.ts';

const rules = (...validations: Validation[]): OpenApiSchema => ({ 'x-kubernetes-validations': validations });
const immutable = rules({ rule: 'self == oldSelf', message: 'is immutable' });

/** kstatus takes an object without a status for a healthy one. */
const unobserved = { default: { observedGeneration: -1 } };
const keyedByType = { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] };

const isSet = (field: string): string => `has(self.${field}) && self.${field}`;
const isFilled = (field: string): string => `has(self.${field}) && size(self.${field}) > 0`;
const lossPolicyIs = (policy: string): string => `has(self.onMachineLoss) && self.onMachineLoss == '${policy}'`;
const IS_TEMPLATE = `has(self.unitName) && self.unitName.matches('^[^@]*@[.][a-z]+$')`;
const NEEDS_TEMPLATE = 'needs a template: set unitName to a name such as web@.service';

const unitSpec = rules(
  { fieldPath: '.replicas', rule: `!has(self.replicas) || ${IS_TEMPLATE}`, message: NEEDS_TEMPLATE },
  { fieldPath: '.instances', rule: `!(${isFilled('instances')}) || ${IS_TEMPLATE}`, message: NEEDS_TEMPLATE },
  {
    fieldPath: '.instances',
    rule: `!(has(self.replicas) && ${isFilled('instances')})`,
    message: 'cannot be used with spec.replicas',
  },
  {
    fieldPath: '.persistent',
    rule: `!(${isSet('persistent')} && ${lossPolicyIs('fence')})`,
    message: 'cannot be used with onMachineLoss: fence, which must not start without a lease',
  },
  {
    fieldPath: '.persistent',
    rule: [
      `!(${isSet('persistent')})`,
      lossPolicyIs('wait'),
      `has(self.placement) && (${isSet('placement.global')} || ${isFilled('placement.machineID')})`,
      'has(self.dropIn)',
      // Only the controller can read the rules in there.
      `self.content.contains('X-Fleet')`,
    ].join(' || '),
    message: 'needs a unit that never moves: global, pinned by machineID, or onMachineLoss: wait',
  },
  {
    fieldPath: '.hostFiles',
    rule: "!has(self.hostFiles) || self.hostFiles.all(path, path.startsWith('/'))",
    message: 'needs absolute paths',
  },
  ...['replicas', 'onMachineLoss', 'reschedule'].map((field) => ({
    fieldPath: `.${field}`,
    rule: `!has(self.dropIn) || !has(self.${field})${field === 'onMachineLoss' ? ` || ${lossPolicyIs('move')}` : ''}`,
    message: "cannot be used with spec.dropIn: the unit is the host's own",
  })),
);

const unitName = rules(
  {
    rule: String.raw`self.matches(r'^[A-Za-z0-9:_.\\-][A-Za-z0-9:_.\\@-]*$')`,
    message: String.raw`may hold only ASCII letters, digits and :_.\@- and may not start with @`,
  },
  {
    rule: `self.matches('.[.](service|socket|timer|path|mount|automount|swap|target|slice|device|container|volume|network|pod)$')`,
    message: 'must end in a unit type such as .service',
  },
  {
    rule: `!self.contains('@') || self.matches('[.](service|socket|timer|path|target|container)$')`,
    message: 'systemd has no templates of this type of unit',
  },
  {
    rule: `!self.startsWith('flotilla-internal-')`,
    message: "names that start with flotilla-internal- are the agent's own",
  },
);

const placement = rules(
  ...['machineID', 'machineOf', 'replaces'].map((field) => ({
    fieldPath: `.${field}`,
    rule: `!(${isSet('global')} && ${isFilled(field)})`,
    message: 'cannot be used with global',
  })),
);

const matchExpression = rules(
  {
    fieldPath: '.values',
    rule: `!(self.operator in ['In', 'NotIn']) || ${isFilled('values')}`,
    message: 'In and NotIn need one value or more',
  },
  {
    fieldPath: '.values',
    rule: `!(self.operator in ['Exists', 'DoesNotExist'] && ${isFilled('values')})`,
    message: 'Exists and DoesNotExist take no values',
  },
  {
    fieldPath: '.values',
    rule: `!(self.operator in ['Gt', 'Lt']) || has(self.values) && size(self.values) == 1`,
    message: 'Gt and Lt need exactly one value',
  },
);

const oneHandler: Validation = {
  rule: '[has(self.httpGet), has(self.tcpSocket), has(self.exec)].exists_one(given, given)',
  message: 'needs exactly one of httpGet, tcpSocket and exec',
};
const passesAtOnce: Validation = {
  fieldPath: '.successThreshold',
  rule: '!has(self.successThreshold) || self.successThreshold == 1',
  message: 'must be 1',
};

const oneSource: Validation = {
  rule: '[has(self.age), has(self.vault), has(self.kubernetes)].exists_one(given, given)',
  message: 'needs exactly one of age, vault and kubernetes',
};

const BOUNDED_MAPS = Object.fromEntries(
  ['files', 'hostFiles', 'artifacts', 'secrets', 'endpoints'].map((field) => [
    `spec.${field}`,
    { maxProperties: LIMITS.files },
  ]),
);

export const SCHEMA_ADDITIONS: Readonly<Record<CustomKind, Readonly<Record<string, OpenApiSchema>>>> = {
  Unit: {
    spec: unitSpec,
    'spec.unitName': unitName,
    'spec.placement': placement,
    'spec.placement.matchExpressions[]': matchExpression,
    ...BOUNDED_MAPS,
    'spec.secrets.*': rules(oneSource),
    'spec.readinessProbe': rules(oneHandler),
    'spec.livenessProbe': rules(oneHandler, passesAtOnce),
    status: unobserved,
    'status.conditions': keyedByType,
  },
  Revision: { spec: immutable, ...BOUNDED_MAPS },
  Machine: { 'status.conditions': keyedByType },
  Assignment: { 'spec.machine': immutable, 'status.ports': { maxProperties: LIMITS.files } },
  Source: { status: unobserved, 'status.conditions': keyedByType },
};
