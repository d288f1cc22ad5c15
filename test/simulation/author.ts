import type { UnitSpec } from '../../src/crd/unit.ts';
import { unitDraft } from '../support/objects.ts';
import { signatureFor } from './signatures.ts';
import type { Workload } from './workload.ts';

/** The user who writes the Units, and holds the key. An edit never changes `persistent` or `onMachineLoss`. */
export class Author {
  /** Every spec that the user has written, oldest first. */
  readonly written: UnitSpec[] = [];
  readonly signs: boolean;
  readonly #workload: Workload;

  constructor(workload: Workload, signs: boolean) {
    this.#workload = workload;
    this.signs = signs;
  }

  /** The Unit as the workload has it, or with other content. */
  draft(unitName: string, content?: string) {
    const unsigned = unitDraft(unitName, this.#workload.specOf(unitName, content));
    const signature = this.signs ? signatureFor(unsigned) : undefined;
    this.written.push({ ...unsigned.spec, signature });
    return { ...unsigned, spec: { ...unsigned.spec, signature } };
  }

  /** The fields that give a stored Unit this content, and leave its other settings alone. */
  revise(unitName: string, content: string) {
    this.draft(unitName, content);
    return this.latest(unitName);
  }

  latest(unitName: string) {
    const { content, files, hostFiles, ports, artifacts, signature } = this.written.findLast(
      (spec) => spec.unitName === unitName,
    ) as UnitSpec;
    return { content, files, hostFiles, ports, artifacts, signature };
  }
}
