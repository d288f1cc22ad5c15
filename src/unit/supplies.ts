/** Checks of what a unit is supplied with: artifacts, secrets and endpoints. */
import type { Artifact } from '../crd/artifact.ts';
import { LIMITS } from '../crd/limits.ts';
import type { Secrets } from '../crd/secret.ts';
import type { UnitSpec } from '../crd/unit.ts';
import { lineProblem } from './endpoints.ts';
import { quote, suggestion, UnitError } from './error.ts';
import { portVariable } from './ports.ts';
import type { Entry } from './syntax.ts';

const SUPPLIES = ['artifacts', 'secrets', 'endpoints'] as const;

/** Throws a UnitError for what the schema cannot judge. */
export function checkSupplies(spec: UnitSpec, isService: boolean): void {
  const { artifacts = {}, secrets = {}, endpoints = {}, ports = [] } = spec;
  for (const field of SUPPLIES) {
    const { length } = Object.keys(spec[field] ?? {});
    if (length > LIMITS.files) throw new UnitError(`spec.${field}`, `has ${length}; the limit is ${LIMITS.files}`);
    if (length > 0 && !isService) throw new UnitError(`spec.${field}`, 'needs a service; give it to the one that runs');
  }
  checkSecrets(secrets, new Set(ports.map(({ name }) => portVariable(name))));
  for (const [name, artifact] of Object.entries(artifacts)) checkArtifact(`spec.artifacts.${name}`, artifact, secrets);
  for (const [name, { line }] of Object.entries(endpoints)) {
    const problem = line && lineProblem(line);
    if (problem) throw new UnitError(`spec.endpoints.${name}.line`, problem);
  }
}

function checkSecrets(secrets: Secrets, variables: Set<string>): void {
  for (const [name, { age, vault, kubernetes, env }] of Object.entries(secrets)) {
    const field = `spec.secrets.${name}`;
    if ([age, vault, kubernetes].filter(Boolean).length !== 1)
      throw new UnitError(field, 'needs exactly one of age, vault and kubernetes');
    if (env && variables.has(env)) throw new UnitError(`${field}.env`, `${env} is set by another secret or a port`);
    if (env) variables.add(env);
    if (!vault) continue;
    const parts = vaultParts(vault);
    if (parts.length < 2 || parts.some((part) => part === '.' || part === '..'))
      throw new UnitError(`${field}.vault.path`, `${quote(vault.path)} is not a mount and a path, such as secret/app`);
  }
}

/** The mount, and then each part of the path below it. */
export function vaultParts({ mount, path }: { readonly mount?: string | undefined; readonly path: string }): string[] {
  const split = (text: string): string[] => text.split('/').filter(Boolean);
  return [...(mount ? [split(mount).join('/')] : []), ...split(path)];
}

/** The URL is never quoted: its query may hold a token. */
function checkArtifact(field: string, { url, headers = [] }: Artifact, secrets: Secrets): void {
  if (!URL.canParse(url)) throw new UnitError(`${field}.url`, 'is not a valid URL');
  const { username, password } = new URL(url);
  if (username || password)
    throw new UnitError(`${field}.url`, 'holds a password, which would be stored; send it in headers, from a secret');
  for (const { name, value, secret } of headers) {
    if (value === undefined && secret === undefined)
      throw new UnitError(`${field}.headers`, `${name} needs a value or a secret`);
    if (secret === undefined || Object.hasOwn(secrets, secret)) continue;
    const hint = suggestion(secret, Object.keys(secrets));
    throw new UnitError(`${field}.headers`, `${quote(secret)} is not a name in spec.secrets${hint}`);
  }
}

/** Paths in the unit file that name an artifact or an endpoints file which the Unit lacks. */
export function supplyWarnings(spec: UnitSpec, entries: readonly Entry[]): string[] {
  const naming = entries.filter(({ value }) => value.includes('flotilla/'));
  return naming.flatMap(({ value, line }) =>
    [...value.matchAll(/flotilla\/(artifacts|endpoints)\/%n\/([\w.-]+)(?![\w.*?%$-])/g)].flatMap(
      ([, field, name = '']) => {
        const known = Object.keys((field === 'artifacts' ? spec.artifacts : spec.endpoints) ?? {});
        return known.includes(name)
          ? []
          : `line ${line}: spec.${field} has no ${quote(name)}${suggestion(name, known)}`;
      },
    ),
  );
}
