import type { UnitSpec } from '../../src/crd/unit.ts';
import { signatureFor } from './signatures.ts';
import { initialDraft } from './workload.ts';

/** The user who writes the Units, and holds the key. An edit never changes `persistent` or `onMachineLoss`. */
export class Author {
  /** Every spec that the user has written, oldest first. */
  readonly written: UnitSpec[] = [];
  readonly #signs: boolean;

  constructor(signs: boolean) {
    this.#signs = signs;
  }

  /** The Unit as the workload has it, or with other content. */
  draft(unitName: string, content?: string) {
    const { spec, ...rest } = initialDraft(unitName);
    const unsigned = { ...rest, spec: { ...spec, content: content ?? spec.content } };
    const signature = this.#signs ? signatureFor(unsigned) : undefined;
    this.written.push({ ...unsigned.spec, signature });
    return { ...rest, spec: { ...unsigned.spec, signature } };
  }

  /** The fields that give a stored Unit this content, and leave its other settings alone. */
  revise(unitName: string, content: string) {
    this.draft(unitName, content);
    return this.latest(unitName);
  }

  latest(unitName: string) {
    const { content, files, signature } = this.written.findLast((spec) => spec.unitName === unitName) as UnitSpec;
    return { content, files, signature };
  }
}
