import type { RevisionSpec } from '../../../crd/revision.ts';

export interface AgentSettings {
  /** The Machine's name. */
  readonly name: string;
  readonly ttlSeconds: number;
  readonly address: string | undefined;
  readonly metadata: Readonly<Record<string, string>>;
  /** A file whose existence asks for a reboot. */
  readonly rebootSentinel?: string | undefined;
  /** Set when only signed revisions may run. Returns why this one may not, or nothing if a listed key signed it. */
  readonly verify: ((revision: RevisionSpec) => Promise<string | undefined>) | undefined;
}
