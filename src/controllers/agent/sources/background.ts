import { messageOf } from '../../../crd/errors.ts';
import type { Context } from '../../../runtime/context.ts';
import { WorkQueue } from '../../../runtime/work-queue.ts';

const RETRY_MS = 10_000;

export type Answer<Value> = { readonly value: Value } | { readonly problem: string };

interface Question<Value> {
  readonly work: (signal: AbortSignal) => Promise<Value>;
  readonly askers: Set<string>;
  answer?: Answer<Value>;
}

/** Work that no pass may wait for, done one at a time. A unit has one question, and is woken for the answer. */
export class Background<Value> {
  readonly #queue: WorkQueue;
  readonly #questions = new Map<string, Question<Value>>();
  readonly #keys = new Map<string, string>();

  /** The work is done again after a problem, and after a value that `mayChange`. */
  constructor(name: string, context: Context, wake: (unitName: string) => void, mayChange?: (value: Value) => boolean) {
    this.#queue = new WorkQueue(name, context, 1, async (key, signal) => {
      const question = this.#questions.get(key);
      if (!question) return undefined;
      const answer = await question.work(signal).then(
        (value): Answer<Value> => ({ value }),
        (error: unknown) => ({ problem: messageOf(error) }),
      );
      signal.throwIfAborted();
      question.answer = answer;
      for (const asker of question.askers) wake(asker);
      return 'problem' in answer || mayChange?.(answer.value) ? RETRY_MS : undefined;
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run(signal);
  }

  /** Undefined until the work for this key has ended once. */
  ask(unitName: string, key: string, work: Question<Value>['work']): Answer<Value> | undefined {
    if (this.#keys.get(unitName) !== key) this.forget(unitName);
    const question = this.#questions.get(key) ?? { work, askers: new Set<string>() };
    if (question.askers.size === 0) this.#queue.add(key);
    this.#questions.set(key, question);
    this.#keys.set(unitName, key);
    question.askers.add(unitName);
    return question.answer;
  }

  retain(isAssigned: (unitName: string) => boolean): void {
    for (const unitName of this.#keys.keys()) if (!isAssigned(unitName)) this.forget(unitName);
  }

  forget(unitName: string): void {
    const key = this.#keys.get(unitName) ?? '';
    const { askers } = this.#questions.get(key) ?? {};
    this.#keys.delete(unitName);
    if (askers?.delete(unitName) && askers.size === 0) this.#questions.delete(key);
  }
}
