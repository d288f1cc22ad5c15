import { Document, Scalar, visit } from 'yaml';
import { isRecord, sortedEntries } from '../crd/json.ts';
import { unicodeEscape } from '../crd/printable.ts';

/** Characters that a terminal must not get raw, or that some YAML readers take for a line break or drop. */
const UNSAFE = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}\ufeff\ufffe\uffff]/gu;

/** YAML documents that are safe to print, and that flotilla and kubectl both read back exactly. */
export function formatDocuments(values: readonly unknown[]): string {
  return values.map(formatDocument).join('---\n');
}

function formatDocument(value: unknown): string {
  // kubectl reads YAML 1.1, where a bare `no` or `0022` is not text.
  const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      // Readers disagree about a block that starts or ends with blanks.
      if (typeof node.value === 'string' && (node.value.search(UNSAFE) >= 0 || /^\s|[ \t]\n*$/.test(node.value))) {
        node.type = Scalar.QUOTE_DOUBLE;
      }
    },
  });
  return document
    .toString({ lineWidth: 0, blockQuote: 'literal', doubleQuotedAsJSON: true })
    .replace(UNSAFE, unicodeEscape);
}

/** Stores differ in how they order keys. */
export function inKeyOrder(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(inKeyOrder);
  return isRecord(value)
    ? Object.fromEntries(sortedEntries(value).map(([key, each]) => [key, inKeyOrder(each)]))
    : value;
}
