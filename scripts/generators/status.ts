import {
  AVAILABLE_REASONS,
  INSTANCE_REASONS,
  MACHINE_REASONS,
  SOURCE_REASONS,
  UNIT_REASONS,
} from '../../src/crd/reasons.ts';
import { code, page, table } from './markdown.ts';

export function statusFiles(): Record<string, string> {
  const text = page(
    '# Status reasons',
    '`flotilla describe` and `kubectl describe` show each reason with a message. [Health](health.md) says how instances\nare judged.',
    '## Unit: Ready',
    'While `Ready` is False, either `Reconciling` or `Stalled` is True with the same reason. `Stalled` means that waiting\nis unlikely to help, and makes Flux, Helm and `--wait` fail.',
    reasonTable(UNIT_REASONS),
    '## Unit: Available',
    reasonTable(AVAILABLE_REASONS),
    '## Assignment',
    "An instance's reason is in its Assignment's `status.reason`.",
    reasonTable(INSTANCE_REASONS),
    '## Machine',
    reasonTable(MACHINE_REASONS),
    '## Source',
    reasonTable(SOURCE_REASONS),
  );
  return { 'docs/status.md': text };
}

function reasonTable(reasons: Readonly<Record<string, readonly [string, string?]>>): string {
  const rows = Object.entries(reasons).map(([reason, [meaning, remedy = 'Nothing.']]) => [
    code(reason),
    meaning,
    remedy,
  ]);
  return table(['Reason', 'Means', 'What to do'], rows);
}
