/**
 * An Assignment has one restart token, which agents and job records only compare. It holds the last request to the
 * whole Unit and the last one to this instance, so that either restarts it once and withdrawing one restarts nothing.
 */
import { isTemplate, splitUnitName } from '../../unit/name.ts';
import type { ValidUnit } from './unit-view.ts';

const SEPARATOR = ' instance=';

type Token = string | undefined;

/** The token that answers both requests, given the one that it `holds`. Undefined if neither is made. */
export function wantedRestart(unit: ValidUnit, name: string, machine: Token, holds: Token): Token {
  const own = ownRequest(unit, name, machine);
  if (own === undefined && (unit.restart === undefined || unit.restart === holds)) return unit.restart;
  const held = split(unit, holds);
  return join(unit.restart ?? held.whole, own ?? held.own);
}

/** The token that answers only the request to this instance. */
export function ownRestart(unit: ValidUnit, name: string, machine: string, holds: Token): Token {
  const own = ownRequest(unit, name, machine);
  return own === undefined ? holds : join(split(unit, holds).whole, own);
}

export function answersUnitRestart(unit: ValidUnit, holds: Token): boolean {
  return unit.restart === undefined || split(unit, holds).whole === unit.restart;
}

/** The copies of a unit that is no template go by their machines' names. */
function ownRequest({ instanceRestarts, compiled }: ValidUnit, name: string, machine: Token): Token {
  if (instanceRestarts.size === 0) return undefined;
  const key = isTemplate(compiled.unitName) ? splitUnitName(name).instance : machine;
  return instanceRestarts.get(key ?? '');
}

function split({ restart }: ValidUnit, token: Token): { whole: Token; own?: string } {
  if (token === undefined || token === restart) return { whole: token };
  const at = restart !== undefined && token.startsWith(restart + SEPARATOR) ? restart.length : token.indexOf(SEPARATOR);
  return at < 0
    ? { whole: token }
    : { whole: token.slice(0, at) || undefined, own: token.slice(at + SEPARATOR.length) };
}

function join(whole: Token, own: Token): Token {
  return own === undefined ? whole : (whole ?? '') + SEPARATOR + own;
}
