/** Which entries of a folder look as if they were meant to be applied, although they are not. */

import { basename, dirname, resolve } from 'node:path';
import { distance } from 'fastest-levenshtein';
import { quadletType, quadletTypeOf } from '../crd/quadlet.ts';
import { isPrefix } from '../unit/drop-in.ts';
import { hasUnitSuffix, UNIT_TYPES } from '../unit/name.ts';
import { sectionOf } from '../unit/syntax.ts';

const QUADLET_TYPES = ['container', 'volume', 'network', 'pod', 'kube', 'image', 'build', 'artifact'];
const HOST_ONLY_TYPES = ['scope', 'nspawn', 'netdev'];

const BACKUP = /~$|^#.*#$|\.(bak|backup|orig|old|rej|save|sw[op]|tmp|dpkg-\w+|ucf-\w+|rpm(new|save|orig))$/i;
const PROSE = /^(readme|licen[cs]e|changelog)(\.txt)?$|\.(md|markdown|rst|adoc|html)$/i;
const BUILD_SCRIPT = /^(meson|dockerfile|containerfile|makefile)\./i;

const WRONG_ENDING = 'its name does not end in .yaml, .json or a unit type';

export function isManifestName(name: string): boolean {
  return /\.(ya?ml|json)$/i.test(name);
}

export function isInputName(name: string): boolean {
  return isManifestName(name) || isUnitFileName(name);
}

/** `Dockerfile.container` is none. */
export function isUnitFileName(name: string): boolean {
  return hasUnitSuffix(name) || (quadletTypeOf(name) !== undefined && !BUILD_SCRIPT.test(name));
}

/** For a file that was found in a folder under a Quadlet's name: why it is skipped, if it is another program's. */
export function whyQuadletIsSkipped(name: string, text: string): string | undefined {
  const type = quadletTypeOf(name);
  const has = (section: string): boolean => new RegExp(`^[ \\t]*\\[${section}\\]`, 'im').test(text);
  if (type === 'network' && (has('Match') || /^[ \t]*(DHCP|Address)[ \t]*=/m.test(text)))
    return "it is systemd-networkd's, not Podman's";
  // Perl's documentation.
  return type === 'pod' && /^=(pod|head1|encoding)\b/m.test(text) ? 'it is no Quadlet file' : undefined;
}

function split(name: string): { stem: string; ending: string } {
  const [, stem = name, ending = ''] = /^(.*)\.([^.]*)$/s.exec(name) ?? [];
  return { stem, ending };
}

/** `web.service` for `web.service.d`. */
export function unitOfDropIns(name: string): string | undefined {
  const { stem, ending } = split(name);
  return ending === 'd' && isUnitFileName(stem) ? stem : undefined;
}

/** The same, if that is one unit of systemd's. */
export function targetOfDropIns(name: string): string | undefined {
  const unit = unitOfDropIns(name);
  return unit && hasUnitSuffix(unit) && !isPrefix(unit) ? unit : undefined;
}

/** The fields of the Unit that a file such as `kubelet.service.d/50-limits.conf` becomes. */
export function dropInAt(path: string): { unitName: string; dropIn: string } | undefined {
  const unitName = path.endsWith('.conf') ? targetOfDropIns(basename(dirname(resolve(path)))) : undefined;
  return unitName === undefined ? undefined : { unitName, dropIn: basename(path) };
}

/** Why a folder that systemd would read beside its units is not read, if it is one. */
export function whyFolderIsSkipped(name: string): string | undefined {
  const { stem, ending } = split(name);
  const type = split(`.${stem}`).ending;
  if (ending === 'd' && [...UNIT_TYPES, ...QUADLET_TYPES, 'scope'].includes(type))
    return 'only the drop-ins of one systemd unit are delivered';
  if (!isInputName(stem)) return undefined;
  const setting = new Map([
    ['wants', 'WantedBy'],
    ['requires', 'RequiredBy'],
    ['upholds', 'UpheldBy'],
  ]).get(ending);
  if (setting) return `what it holds is not delivered; write ${setting}=${stem} into each unit's [Install] section`;
  return ending === 'd' ? WRONG_ENDING : undefined;
}

/** Whether nobody would expect this file to be applied, whatever it holds. */
export function isBystander(name: string): boolean {
  return [BACKUP, PROSE, BUILD_SCRIPT].some((pattern) => pattern.test(name));
}

/** For a file that has no input's name: why it is skipped, if its name alone looks like ours. */
export function whyNameIsSkipped(name: string): string | undefined {
  const { stem, ending } = split(name);
  const type = ending.toLowerCase();
  if (QUADLET_TYPES.includes(type) && !quadletTypeOf(`.${type}`))
    return `.${type} files, such as Podman's Quadlet reads, are not delivered`;
  if (HOST_ONLY_TYPES.includes(type)) return `.${type} files are not delivered`;
  // One letter away from a short type lie ordinary words, such as .patch and .time.
  const meant = [...UNIT_TYPES, ...quadletType.options].find(
    (known) => distance(type, known) <= Math.max(0, known.length - 5),
  );
  if (meant) return `${WRONG_ENDING}; did you mean ${stem}.${meant}?`;
  return type === 'txt' && isInputName(stem) ? WRONG_ENDING : undefined;
}

/** The same, by the way that its text begins. */
export function whyTextIsSkipped(head: string): string | undefined {
  const first = /^[ \t]*(?!---)([^#;\s].*)/m.exec(head)?.[1]?.trim() ?? '';
  if (['unit', 'install', 'container', ...UNIT_TYPES].some((type) => first === `[${sectionOf(type)}]`))
    return `it reads like a unit file, but ${WRONG_ENDING}`;
  const isManifest = /^(\{|(apiVersion|kind):)/.test(first) && /apiVersion"?:\s*["']?flotilla\.dev\//.test(head);
  return isManifest ? `it reads like a manifest, but ${WRONG_ENDING}` : undefined;
}
