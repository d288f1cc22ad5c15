/** Long work that pauses now and then, so that its caller can let other work run. */
export type Steps<Result = void> = Generator<void, Result, void>;

export function withoutPause<Result>(steps: Steps<Result>): Result {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** Like `map`, with a pause after each item. */
export function* inTurn<Item, Result>(items: Iterable<Item>, work: (item: Item) => Result): Steps<Result[]> {
  const results: Result[] = [];
  for (const item of items) yield void results.push(work(item));
  return results;
}
