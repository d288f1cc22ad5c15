import { stringify } from 'yaml';
import { CUSTOM_KINDS, customResourceDefinition } from '../../src/crd/definitions.ts';
import { pluralOf } from '../../src/crd/kinds.ts';
import { STORE_FORMAT } from '../../src/store/store.ts';

export function crdFiles(): Record<string, string> {
  const definitions = CUSTOM_KINDS.map((kind) => ({
    file: `${pluralOf(kind)}.yaml`,
    document: customResourceDefinition(kind, STORE_FORMAT),
  }));
  const kustomization = {
    file: 'kustomization.yaml',
    document: {
      apiVersion: 'kustomize.config.k8s.io/v1beta1',
      kind: 'Kustomization',
      resources: definitions.map(({ file }) => file),
    },
  };
  return Object.fromEntries(
    [...definitions, kustomization].map(({ file, document }) => [`manifests/crds/${file}`, toYaml(document)]),
  );
}

function toYaml(document: object): string {
  // kubectl reads YAML 1.1, where more words need quotes.
  const text = stringify(document, { version: '1.1', lineWidth: 120, aliasDuplicateObjects: false });
  return `# Generated from src/crd by \`npm run generate\`.\n${text}`;
}
