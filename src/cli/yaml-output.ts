import { Document, Scalar, visit } from 'yaml';
import { print, printable, unicodeEscape } from './terminal.ts';

/** What YAML 1.1, and so kubectl, would take for a line break or refuse. */
const UNSAFE_IN_YAML = /[\u2028\u2029\ufeff\ufffe\uffff]/g;

/** YAML that reads back the same in kubectl and here, with no control character in it. Ends with a line feed. */
export function formatYaml(value: unknown): string {
  const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && needsQuotes(node.value)) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return escaped(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }));
}

export function printYaml(documents: readonly unknown[]): void {
  if (documents.length > 0) print(documents.map(formatYaml).join('---\n').slice(0, -1));
}

// Escapes mean something only in double quotes. Blocks that start with a blank do not always read back the same.
function needsQuotes(text: string): boolean {
  return escaped(text) !== text || /^\s/.test(text) || text === '<<' || text === '=';
}

function escaped(text: string): string {
  return printable(text).replace(UNSAFE_IN_YAML, unicodeEscape);
}
