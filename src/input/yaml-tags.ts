import { Document } from 'yaml';
import type { Tree } from './tree.ts';
import type { Tokens } from './yaml-tokens.ts';

const CORE = 'tag:yaml.org,2002:';
const SUPPORTED = {
  scalar: ['str', 'int', 'float', 'bool', 'null'].map((name) => CORE + name),
  list: ['!', `${CORE}seq`],
  map: ['!', `${CORE}map`, `${CORE}set`],
};

/** The `%YAML` and `%TAG` lines of a file, and the tags that they give a meaning. */
export class Tags {
  readonly #tokens: Tokens;
  readonly #settings = new Document<never, false>();

  constructor(tokens: Tokens) {
    this.#tokens = tokens;
  }

  /** Reads what precedes a document, and tells whether there was anything. */
  readDirectives(): boolean {
    const tokens = this.#tokens;
    const { directives } = this.#settings;
    const { version } = directives.yaml;
    const found = tokens.is('directive-line');
    for (; tokens.is('directive-line'); tokens.next()) {
      directives.add(tokens.source, (_, message, warning) => warning || tokens.fail(message));
    }
    if (directives.yaml.version !== version) this.#settings.setSchema(directives.yaml.version);
    return found;
  }

  /** A tag decides only whether a scalar is null. Every other type is the field's to decide. */
  apply(tag: string, line: number, tree: Tree): Tree {
    const refuse = (): never => this.#tokens.fail('the tag is not supported; quote text that starts with !', line);
    const name = this.#settings.directives.tagName(tag, refuse) ?? '';
    if (!SUPPORTED[tree.type].includes(name)) refuse();
    if (tree.type !== 'scalar') return tree;
    if (!this.#settings.schema.tags.some((each) => each.tag === name && (each.test?.test(tree.text) ?? true))) refuse();
    return { ...tree, style: name === `${CORE}null` ? 'null' : tree.style === 'null' ? 'plain' : tree.style };
  }
}
