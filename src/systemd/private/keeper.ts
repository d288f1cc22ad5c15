/**
 * The shell script that owns the private managers: `sh keeper FOLDER SYSTEMD borrowed|delegated HOME...`.
 *
 * It starts one manager for each HOME, in a cgroup below its own, and waits for its standard input to close. That
 * happens however its parent ends, `kill -9` included. Then it removes the processes, the cgroups and FOLDER.
 */
export const KEEPER = `
folder=$1 systemd=$2 cgroups=$3
shift 3

members() { find "$group" -path "$1" -exec cat {} + 2>/dev/null; }

# Signals the processes in the matching cgroups, and gives the whole group this many twentieths of a second to empty.
end() {
  kill -"$1" $(members "$2/cgroup.procs") 2>/dev/null
  for _ in $(seq "$3"); do
    grep -q 'populated 1' "$group/cgroup.events" || return 0
    sleep 0.05
  done
  return 1
}

clean_up() {
  trap '' HUP INT TERM PIPE
  if [ -n "$group" ]; then
    # A manager answers SIGTERM by stopping its units in order.
    end TERM '*/init.scope' 100 || for _ in 1 2 3 4 5; do end KILL '*' 20 && break; done
    find "$group" -depth -type d -exec rmdir {} +
  fi
  # Newer managers make folders that not even their owner may empty.
  chmod -R u+rwX "$folder" 2>/dev/null
  rm -rf "$folder"
}

group=
trap clean_up EXIT
trap exit HUP INT TERM

if [ "$cgroups" = borrowed ]; then
  # These mounts exist only in this script's own mount namespace. A manager insists on both.
  if [ -d /run/systemd ]; then mount -t tmpfs tmpfs /run/systemd; else mount -t tmpfs tmpfs /run; fi || exit
  mkdir -p /run/systemd/system || exit
  if [ -w /sys/fs/cgroup/unified/cgroup.procs ]; then
    mount --bind /sys/fs/cgroup/unified /sys/fs/cgroup
  elif [ ! -w /sys/fs/cgroup/cgroup.procs ]; then
    mount -t tmpfs tmpfs /sys/fs/cgroup && mount -t cgroup2 cgroup2 /sys/fs/cgroup
  fi || exit
fi

root=/sys/fs/cgroup
[ -e $root/cgroup.procs ] || root=$root/unified
wanted=$root$(sed -n 's/^0:://p' /proc/self/cgroup)/\${folder##*/}
mkdir "$wanted" || exit
group=$wanted

for home; do
  mkdir "$group/\${home##*/}" || exit
  (
    sh -c 'echo 0 >"$1/cgroup.procs" && shift && exec "$@"' sh "$group/\${home##*/}" \\
      env -i PATH="$PATH" LANG="\${LANG:-C.UTF-8}" HOME="$home" XDG_RUNTIME_DIR="$home/run" \\
      SYSTEMD_UNIT_PATH="$home/.config/systemd/user:$home/run/systemd/transient:$home/run/systemd/user:$home/base" \\
      SYSTEMD_GENERATOR_PATH="$home/none" SYSTEMD_ENVIRONMENT_GENERATOR_PATH="$home/none" \\
      "$systemd" --user --log-target=console
    echo $? >"$home/exited"
  ) </dev/null >"$home/manager.log" 2>&1 &
done

read -r _
`;
