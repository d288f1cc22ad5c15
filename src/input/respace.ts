/** Rewrites two common forms that YAML forbids, though they have only one meaning. Line numbers stay as they are. */

import { INPUT_LIMITS } from './limits.ts';

const BLOCK_HEADER = /[:-] +(&\S+ +)?[|>][+-]?([ \t]+#.*)?[ \t]*$/;

export function asYaml(text: string): string {
  if (text.startsWith('{')) return separateJsonValues(text);
  return /^\t/m.test(text) && !/^ +\S/m.test(text) ? indentWithSpaces(text) : text;
}

/** One JSON object after another, as jq prints them. */
function separateJsonValues(text: string): string {
  // Reading never gets to what this cuts off.
  return text.split('}\n{', INPUT_LIMITS.documents + 2).join('}\n--- {');
}

/** For a file that is indented with tabs throughout. Deeper tabs inside a `|` block are its text, and stay. */
function indentWithSpaces(text: string): string {
  let header: number | undefined;
  let block: number | undefined;
  const convert = (line: string): string => {
    const depth = line.search(/[^\t]|$/);
    if (depth < line.length) {
      if (header !== undefined && depth > header) block = depth;
      if (block !== undefined && depth < block) block = undefined;
      header = block === undefined && BLOCK_HEADER.test(line.slice(-200)) ? depth : undefined;
    }
    const indent = Math.min(depth, block ?? depth);
    return '  '.repeat(indent) + line.slice(indent);
  };
  // In pieces, because `replace` holds all its matches at once.
  return text.replace(/.{1,65536}[^\n]*/gs, (piece) => piece.replace(/[^\n]+/g, convert));
}
