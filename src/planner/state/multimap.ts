const NONE: readonly never[] = [];

/** Most keys have one value, and a Set takes five times the memory of a short list. */
const LONGEST_LIST = 8;

/** An index from a key to a set of values, in the order of their arrival. Empty sets are dropped. */
export class MultiMap<Value> {
  readonly #values = new Map<string, readonly Value[] | Set<Value>>();

  /** How many keys have a value. */
  get size(): number {
    return this.#values.size;
  }

  keys(): Iterable<string> {
    return this.#values.keys();
  }

  has(key: string): boolean {
    return this.#values.has(key);
  }

  get(key: string): Iterable<Value> {
    return this.#values.get(key) ?? NONE;
  }

  count(key: string): number {
    const values = this.#values.get(key) ?? NONE;
    return values instanceof Set ? values.size : values.length;
  }

  add(key: string, value: Value): void {
    const values = this.#values.get(key);
    if (!values) this.#values.set(key, [value]);
    else if (values instanceof Set) values.add(value);
    else if (!values.includes(value))
      this.#values.set(key, values.length < LONGEST_LIST ? values.concat([value]) : new Set(values).add(value));
  }

  delete(key: string, value: Value): void {
    const values = this.#values.get(key);
    if (values instanceof Set) {
      if (values.delete(value) && values.size === 0) this.#values.delete(key);
    } else if (values?.includes(value)) {
      if (values.length === 1) this.#values.delete(key);
      else this.#values.set(key, values.toSpliced(values.indexOf(value), 1));
    }
  }
}
