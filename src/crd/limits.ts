/** Bounds on what a Unit may hold. They keep every object well inside etcd's 1.5 MiB request limit. */
export const LIMITS = {
  /** Bytes of `content` and all `files` together. */
  unitBytes: 512 * 1024,
  files: 64,
  instances: 10_000,
  /** Entries in any one list of placement rules. */
  rules: 256,
  /** Characters in a unit name, a glob or another rule value. */
  nameLength: 255,
} as const;
