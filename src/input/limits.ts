const MiB = 1024 * 1024;

/** Bounds on what one command reads. They keep time and memory in check whatever the files hold. */
export const INPUT_LIMITS = {
  fileBytes: 16 * MiB,
  totalBytes: 64 * MiB,
  files: 50_000,
  /** Of one file. */
  documents: 100_000,
  /** Characters of one YAML or JSON value, as written. */
  valueLength: 2 * MiB,
  /** Levels of maps and lists inside each other. */
  nesting: 64,
  /** Words, punctuation marks and runs of spaces in one YAML document. */
  tokens: 2_000_000,
  /** What the aliases of one file may expand to. */
  aliasBytes: 16 * MiB,
  /** Instances of all Units together. */
  instances: 1_000_000,
  /** Reading stops after this many. */
  problems: 100,
} as const;
