import type { Folders, Host } from '../../../systemd/host.ts';
import { RESERVED_PREFIX } from '../../../unit/compile.ts';
import { patternOf } from '../../../unit/name.ts';

/** Active while the machine's lease lasts. Fenced units are bound to it. */
export const FENCE_UNIT = `${RESERVED_PREFIX}fence.service`;

function fenceFolder({ runtime }: Folders): string {
  return `${runtime}/fence`;
}

/** Holds the end of the lease, in hundredths of a second of uptime. */
export function deadlinePath(folders: Folders): string {
  return `${fenceFolder(folders)}/deadline`;
}

/** Holds a fenced unit's grace in seconds. `systemctl` is given the file's name. */
export function gracePath(folders: Folders, unitName: string): string {
  return `${fenceFolder(folders)}/units/${patternOf(unitName)}`;
}

/** What the script runs. */
export const FENCE_PROGRAMS = ['sleep', 'systemctl'];

/** The kill comes at four fifths of the grace, so that a busy host still keeps to the whole. */
const SCRIPT = `# Written by flotilla. Times are hundredths of a second since boot.
verb=$1 manager=$2

glance() {
  read -r up _ </proc/uptime
  now=$((\${up%.*} * 100 + 1\${up#*.} - 100))
  deadline=0
  read -r deadline <deadline
  left=$((deadline - now))
}

# On a full disk the deadline is overwritten in place, so one reading may mix two.
look() {
  glance
  [ "$left" -gt 0 ] || glance
}

case $verb in
check)
  look
  [ "$left" -gt 0 ]
  ;;
watch)
  while look; [ "$left" -gt 0 ]; do
    if [ "$left" -ge 100 ]; then sleep 1; else sleep "0.$((left / 10))$((left % 10))"; fi
  done
  echo "the lease has run out: stopping fenced units"
  ;;
reap)
  look
  since=$((left < 0 ? deadline : now))
  while :; do
    look
    set --
    for file in units/*; do
      [ -f "$file" ] && read -r grace <"$file" && [ "$now" -ge $((since + grace * 80)) ] && set -- "$@" "\${file#*/}"
    done
    [ $# -eq 0 ] || systemctl "$manager" kill --signal=KILL -- "$@" 2>/dev/null
    set --
    for file in units/*; do [ -f "$file" ] && set -- "$@" "\${file#*/}"; done
    [ $# -gt 0 ] || exit 0
    if states=$(systemctl "$manager" show --property=ActiveState -- "$@"); then
      case $states in *=active* | *ing*) ;; *) exit 0 ;; esac
    fi
    sleep 0.1
  done
  ;;
esac
`;

/** The helper's files, by path. */
export function fenceFiles({ folders, user }: Pick<Host, 'folders' | 'user'>): Map<string, string> {
  const unit = `# Written by flotilla.
[Unit]
Description=Flotilla's lease on this machine
DefaultDependencies=no
IgnoreOnIsolate=yes
StartLimitIntervalSec=0

[Service]
WorkingDirectory=${fenceFolder(folders).replaceAll('%', '%%')}
ExecStartPre=/bin/sh fence.sh check
ExecStart=/bin/sh fence.sh watch
ExecStopPost=/bin/sh fence.sh reap ${user ? '--user' : '--system'}
TimeoutStopSec=infinity
`;
  return new Map([
    [`${fenceFolder(folders)}/fence.sh`, SCRIPT],
    [`${folders.runtimeUnits}/${FENCE_UNIT}`, unit],
  ]);
}
