/**
 * Reads YAML in one pass, to the tree that is needed. The `yaml` library reads the scalars and the tags, and tests hold
 * the rest to its results. By itself it takes 6 s and twice the memory for a file at the size limit.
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
