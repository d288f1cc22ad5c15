import { readdirSync, readFileSync } from 'node:fs';
import { parse } from 'yaml';
import type { Build } from '../../support/releases.ts';

/** Every kind's names and fields, as Kubernetes is told them. */
export function crdFieldsOf(build: Build): string[] {
  const crds = documentsIn(build.path('manifests/crds')).filter(([, { kind }]) => kind === 'CustomResourceDefinition');
  return crds.flatMap(([, { spec }]) => {
    const { kind, plural, singular, shortNames = [], categories = [] } = spec.names;
    const served = spec.versions.filter(({ served }) => served);
    return [
      ...[plural, singular, ...shortNames, ...categories].map((name) => `${kind} is called ${name}`),
      ...served.flatMap(({ name, schema, subresources = {} }) => [
        ...Object.keys(subresources).map((subresource) => `${spec.group}/${name} ${kind}/${subresource}`),
        ...fieldsOf(schema.openAPIV3Schema, `${spec.group}/${name} ${kind}`),
      ]),
    ];
  });
}

/** The fields of the manifests that people write, as editors are told them. */
export function schemaFieldsOf(build: Build): string[] {
  return documentsIn(build.path('schemas')).flatMap(([file, schema]) => fieldsOf(schema, file));
}

function documentsIn(folder: string) {
  return readdirSync(folder).map((file) => [file, parse(readFileSync(`${folder}/${file}`, 'utf8'))]);
}

/** Each fact is something that the schema allows, so a schema that allows more keeps them all. */
function fieldsOf(schema, path: string): string[] {
  if (typeof schema !== 'object') return [];
  const { type = [], properties = {}, required = [], anyOf = [], oneOf = [] } = schema;
  const values = schema.enum ?? ('const' in schema ? [schema.const] : []);
  return [
    path,
    ...[type].flat().map((name) => `${path}: ${name}`),
    ...values.map((value) => `${path} = ${value}`),
    ...[...anyOf, ...oneOf].flatMap((branch) => fieldsOf(branch, path)),
    ...fieldsOf(schema.items, `${path}[]`),
    ...fieldsOf(schema.additionalProperties, `${path}.*`),
    ...Object.entries(properties).flatMap(([name, field]) => [
      ...fieldsOf(field, `${path}.${name}`),
      ...(required.includes(name) ? [] : [`${path}.${name} is optional`]),
    ]),
  ];
}
