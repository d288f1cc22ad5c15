/**
 * The library finds the tokens and reads the scalars. Its parser and composer are left out: they hold two more trees of
 * each document, in five times the time and memory. A test holds this reader to their results.
 */
import { INPUT_LIMITS } from './limits.ts';
import { asYaml } from './respace.ts';
import { isNull, type Tree } from './tree.ts';
import { BlockReader } from './yaml-blocks.ts';
import { NodeReader } from './yaml-nodes.ts';
import { Tokens } from './yaml-tokens.ts';

/** The documents of a YAML or JSON file, but for empty ones. Throws `Unreadable` at the first syntax error or broken limit. */
export function* parseDocuments(text: string): Generator<Tree> {
  const tokens = new Tokens(asYaml(text));
  const nodes = new NodeReader(tokens);
  const blocks = new BlockReader(tokens, nodes);
  for (let documents = 1; !tokens.is('end'); documents++) {
    tokens.check(documents, INPUT_LIMITS.documents, 'documents in one file');
    const directed = nodes.tags.readDirectives();
    if (!tokens.take('doc-start') && directed && !tokens.is('end'))
      tokens.fail('Missing directives-end indicator line');
    const tree = blocks.document();
    tokens.startDocument();
    nodes.anchors.startDocument();
    if (tokens.take('doc-end') && !tokens.startsLine && !tokens.is('end'))
      tokens.fail(`Unexpected ${tokens.type} at node end`);
    if (!isNull(tree)) yield tree;
  }
}
