/** The Helm chart's templates, made from the kustomization's files. values.yaml is written by hand. */
import { readFileSync } from 'node:fs';
import { parseAllDocuments, stringify } from 'yaml';
import { VERSION } from '../../src/version.ts';
import { crdFiles } from './crds.ts';

const NOTICE = 'Generated from the other files of manifests/ by `npm run generate`.';

export function chartFiles(): Record<string, string> {
  const read = (path: string): string => readFileSync(new URL(`../../manifests/${path}`, import.meta.url), 'utf8');
  const templated = (...paths: string[]): string => paths.map((path) => inRelease(labelled(read(path)))).join('---\n');
  const ifOn = (feature: string, text: string): string => `{{- if .Values.${feature}.enabled }}\n${text}{{- end }}\n`;
  const crds = Object.entries(crdFiles()).flatMap(([path, text]) => (path.endsWith('kustomization.yaml') ? [] : text));
  const templates = {
    // Among the templates, since Helm never upgrades what is in crds/. They stay, or an uninstall would delete every Unit.
    crds: crds.map((text) => labelled(text, { 'helm.sh/resource-policy': 'keep' }, 'one line')).join('---\n'),
    rbac: templated('rbac/controller.yaml', 'rbac/agent.yaml', 'rbac/agent-policy.yaml', 'rbac/people.yaml'),
    controller: withValues(templated('controller.yaml'), 'controller'),
    agent: withValues(templated('agent.yaml'), 'agent'),
    features: ['secrets', 'taints', 'reboots']
      .map((each) => ifOn(each, `---\n${templated(`${each}/rbac.yaml`)}`))
      .join(''),
    'pod-monitor': ifOn(
      'podMonitor',
      templated('pod-monitor/pod-monitor.yaml').replace(/^spec:/m, `${more('podMonitor.labels', 4)}$&`),
    ),
  };
  const chart = {
    apiVersion: 'v2',
    name: 'flotilla',
    description: 'Runs plain systemd units across a cluster, and configures its nodes.',
    version: VERSION,
    appVersion: VERSION,
    kubeVersion: '>=1.31.0-0',
  };
  return Object.fromEntries([
    ['manifests/chart/Chart.yaml', `# ${NOTICE}\n${stringify(chart)}`],
    ...Object.entries(templates).map(([name, text]) => [
      `manifests/chart/templates/${name}.yaml`,
      `{{/* ${NOTICE} */}}\n${text}`,
    ]),
  ]);
}

/** With the label that the kustomization adds. */
function labelled(text: string, annotations: Record<string, string> = {}, style?: 'one line'): string {
  const documents = parseAllDocuments(text).map((document) => {
    document.setIn(['metadata', 'labels', 'app.kubernetes.io/part-of'], 'flotilla');
    for (const [key, value] of Object.entries(annotations)) document.setIn(['metadata', 'annotations', key], value);
    if (style) return `${JSON.stringify(document)}\n`;
    return document.toString({ lineWidth: 120, flowCollectionPadding: false, directives: false });
  });
  return documents.join('---\n');
}

function inRelease(text: string): string {
  return text.replaceAll('namespace: flotilla-system', 'namespace: {{ .Release.Namespace | quote }}');
}

/** The lines by which a list or a map of the values adds to the one above. */
function more(value: string, indent: number, key = ''): string {
  const heading = key && `${' '.repeat(indent - 2)}${key}:\n`;
  return `{{- with .Values.${value} }}\n${heading}{{- toYaml . | nindent ${indent} }}\n{{- end }}\n`;
}

function withValues(text: string, part: 'controller' | 'agent'): string {
  const own = part === 'controller' ? more('controller.tolerations', 8, 'tolerations') : '';
  return text
    .replace(/(?<=^ {2}replicas: ).*/m, '{{ .Values.controller.replicas }}')
    .replace(
      /(?<=^ {10}image: ).*/m,
      '"{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"',
    )
    .replace(/(?<=^ {10}args:\s+\[[^\]]*)\s*\]/m, `{{ range .Values.${part}.extraArgs }}, {{ quote . }}{{ end }}]`)
    .replace(/^ {10}resources:\n.*\n/m, more(`${part}.resources`, 12, 'resources'))
    .replace(
      /^ {8}kubernetes.io\/os: linux\n/m,
      `$&${more(`${part}.nodeSelector`, 8)}${own}${more('imagePullSecrets', 8, 'imagePullSecrets')}`,
    )
    .replace(/^ {10}volumeMounts:\n/m, `$&${more(`${part}.extraVolumeMounts`, 12)}`)
    .replace(/^ {6}volumes:\n/m, `$&${more(`${part}.extraVolumes`, 8)}`);
}
