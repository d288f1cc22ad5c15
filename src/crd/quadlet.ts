/** The names of Quadlet files, and of the services that Podman makes of them. */
import { targetOf } from './drop-in.ts';
import { z } from './zod.ts';

export const quadletType = z.enum(['container', 'volume', 'network', 'pod']);
export type QuadletType = z.infer<typeof quadletType>;

export function quadletTypeOf(fileName: string): QuadletType | undefined {
  return quadletType.options.find((type) => fileName.endsWith(`.${type}`));
}

function suffixOf(type: QuadletType): string {
  return type === 'container' ? '.service' : `-${type}.service`;
}

/** `web.service` for `web.container`, and `data-volume.service` for `data.volume`. Any other name stays. */
export function systemdName(name: string): string {
  const type = quadletTypeOf(name);
  return type ? name.slice(0, -type.length - 1) + suffixOf(type) : name;
}

/** The `spec.unitName` behind a Workload's name. */
export function declaredName(unitName: string, type: QuadletType | undefined): string {
  return type ? `${unitName.slice(0, -suffixOf(type).length)}.${type}` : targetOf(unitName);
}
