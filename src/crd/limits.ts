/** Bounds on what a Unit may hold. They keep every object well inside etcd's 1.5 MiB request limit. */
export const LIMITS = {
  /** Bytes of `content`, `files` and `hostFiles` together. */
  unitBytes: 512 * 1024,
  /** Also of host files, of artifacts, of secrets and of endpoints files. */
  files: 64,
  /** Bytes of all of a Unit's secrets. Sealed, they take 1.8 times as much. */
  secretBytes: 512 * 1024,
  /** Entries in all of one instance's endpoints files. Kubernetes allows an object 256 KiB of annotations. */
  endpoints: 4000,
  instances: 10_000,
  /** Entries in any one list of placement rules. */
  rules: 256,
  /** Characters in a unit name, a glob or another rule value. */
  nameLength: 255,
  /** Characters in a host file's path. */
  pathLength: 1024,
  /** Characters of a Unit's rules, over all its instances. */
  ruleText: 32 * 1024 * 1024,
  /** Characters of MachineOf times those of Conflicts and Replaces, over all instances: the cost of matching them. */
  ruleMatching: 500_000_000,
} as const;
