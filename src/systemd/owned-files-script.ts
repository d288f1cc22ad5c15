/** The status with which the script declines, as opposed to failing. Its last line says why. */
export const REFUSED = 3;

/** Begins a line about a file that it has had to leave as it is. */
export const WARNING = 'warning: ';

/**
 * `owned-files.sh check|sync|restore SET`, in the folder that holds the ledger. It runs on the host, because an agent in a pod
 * sees little of it, and because the undo must work without an agent. A set is a folder with the files `owner`, `store`,
 * `list`, and one for each content, named by its digest. `restore` is the undo's `sync`, which does what it can.
 */
export const SCRIPT = `# Written by flotilla.
set -eu
umask 022
export LC_ALL=C
ledger=$PWD verb=$1 set=$2 me=$(id -u)

refuse() {
  printf '%s\\n' "$1"
  exit ${REFUSED}
}
digest() { sha256sum | cut -c 1-64; }
key_of() { printf %s "$1" | digest; }
exists() { [ -e "$1" ] || [ -L "$1" ]; }
is_file() { [ -f "$1" ] && [ ! -L "$1" ]; }

# Whether nobody else can have put anything here, or have moved this folder here.
is_guarded() (
  while :; do
    set -- $(stat -c '%u %a' .)
    { [ "$1" = 0 ] || [ "$1" = "$me" ]; } && [ $((0$2 & 022)) = 0 ] || exit 1
    [ "$PWD" != / ] || exit 0
    cd -P ..
  done
)

# The kernel, and not the shell, says where a step has led: its name may have become a link meanwhile.
step_into() {
  cd -P "./$1"
  [ "$(env pwd -P)" = "$2" ] || refuse "$2 changed while it was being entered"
}

# Goes to a path's folder, one step at a time. From then on nothing can redirect a write. $2: make what is missing.
locate() {
  name=\${1##*/} rest=\${1%/*} links=0 there=yes
  cd /
  while [ -n "$rest" ]; do
    step=\${rest%%/*}
    case $rest in */*) rest=\${rest#*/} ;; *) rest= ;; esac
    next=\${PWD%/}/$step
    if [ -z "$step" ] || [ "$step" = . ]; then
      :
    elif [ "$step" = .. ]; then
      cd -P ..
    elif [ -L "./$step" ]; then
      is_guarded || refuse "$1 lies behind the link $next, which another user may have made"
      [ $((links += 1)) -le 40 ] || refuse "$1 lies behind a loop of links"
      rest=$(readlink "./$step")\${rest:+/$rest}
      case $rest in /*) cd / ;; esac
    elif [ -d "./$step" ]; then
      step_into "$step" "$next"
    elif [ -e "./$step" ]; then
      refuse "$1 cannot be made: $next is not a folder"
    elif [ "$2" = make ]; then
      mkdir -p "$ledger/made"
      : >"$ledger/made/$(key_of "$next")"
      mkdir "./$step"
      step_into "$step" "$next"
    else
      there= name=$step\${rest:+/$rest}/$name rest=
    fi
  done
  real=\${PWD%/}/$name
  # What a mount brings to the same path is another file.
  entry=$mine/taken/$(key_of "$real").$(key_of "$(stat -c %m .)")
}

# Has the command make ./new in a folder that only we can enter, and renames that over the file.
put() (
  rm -rf ./.flotilla-new
  mkdir -m 700 ./.flotilla-new
  step_into .flotilla-new "\${PWD%/}/.flotilla-new"
  [ "$(stat -c %u .)" = "$me" ] || refuse "$PWD changed while it was being entered"
  trap 'rm -f ./new; cd -P ..; rmdir ./.flotilla-new; sync .' EXIT
  "$@"
  [ -L ./new ] || sync ./new
  mv -fT ./new "../$name"
)

fill() {
  cp "$set/$content" ./new
  chown "$uid:$gid" ./new
  chmod "$mode" ./new
}

# All that tells one file or link from another.
describe() {
  stat -c '%F %a %u %g %Y' "$1"
  if is_file "$1"; then digest <"$1"; else readlink "$1" || :; fi
}

number_of() {
  case $2 in *[!0-9]*) getent "$1" "$2" | cut -d : -f 3 ;; *) echo "$2" ;; esac
}

# Judges the file on the line that was last read.
admit() {
  uid=$me gid=$(id -g)
  [ "$user" = - ] || uid=$(number_of passwd "$user")
  [ "$group" = - ] || gid=$(number_of group "$group")
  [ -n "$uid" ] || refuse "$path: this host has no user $user"
  [ -n "$gid" ] || refuse "$path: this host has no group $group"
  locate "$path" "$1"
  for other in "$ledger"/owners/*/taken/"\${entry##*/}"; do
    [ "$other" = "$entry" ] || [ ! -d "$other" ] || refuse "$path belongs to $(cat "$other/../../owner")"
  done
  in_place=
  if [ -n "$there" ] && exists "./$name"; then
    [ -f "./$name" ] || [ -L "./$name" ] || refuse "$path exists, and is not a file"
    [ -d "$entry" ] || [ "$replace" = true ] || refuse "$path exists, and is not Flotilla's"
    if [ -d "$entry" ] && is_file "./$name" && [ "$(stat -c '%a %u %g' "./$name")" = "$mode $uid $gid" ]; then
      [ "$(digest <"./$name")" != "$content" ] || in_place=yes
    fi
  fi
  [ -n "$in_place" ] || [ -w . ] || refuse "$path cannot be made: $PWD is read-only"
}

# The ledger has a file's entry, with any original, before the file is touched.
take() {
  rm -rf "$mine/taking"
  mkdir -p "$mine/taking" "$mine/taken"
  printf %s "$real" >"$mine/taking/path"
  if exists "./$name"; then cp -aPT "./$name" "$mine/taking/original"; fi
  find "$mine/taking" "$mine/owner" "$mine/store" ! -type l -exec sync {} +
  mv -T "$mine/taking" "$entry"
  sync "$mine/taken" "$mine" "$ledger/owners"
}

write() {
  admit make
  [ -d "$entry" ] || take
  [ -n "$in_place" ] || put fill
}

put_back() {
  locate "$path" look
  [ "$entry" = "$1" ] || refuse "$path is no longer where it was written"
  if exists "$1/original"; then
    [ -n "$there" ] || refuse "the folder of $path is gone"
    [ "$(describe "./$name" 2>&1)" = "$(describe "$1/original")" ] || put cp -aPT "$1/original" ./new
  elif [ -n "$there" ] && { [ ! -d "./$name" ] || [ -L "./$name" ]; }; then
    rm -f "./$name"
    sync .
  fi
  while made=$ledger/made/$(key_of "$PWD") && [ -e "$made" ]; do
    folder=\${PWD##*/}
    cd -P ..
    rmdir "./$folder" 2>/dev/null || break
    rm "$made"
  done
}

# A file that is out of reach is left, but never is an original lost. In the background, since || would switch -e off.
give_up() {
  status=0
  put_back "$1" >"$mine/refusal" &
  wait $! || status=$?
  [ $status = 0 ] || [ $status = ${REFUSED} ] || exit $status
  rm -rf "$mine/taking"
  if [ $status != 0 ] && exists "$1/original"; then
    mkdir -p "$ledger/kept"
    kept=$(mktemp -d "$ledger/kept/XXXXXXXX")
    mv -T "$1" "$kept"
    echo "${WARNING}$(cat "$mine/refusal"); its original is kept in $kept"
  else
    [ $status = 0 ] || echo "${WARNING}$(cat "$mine/refusal"), so it is not removed"
    mv -T "$1" "$mine/taking"
    rm -rf "$mine/taking"
  fi
}

# An undo goes on past any file but the drop-in itself.
attempt() {
  if [ "$verb" = restore ]; then
    "$@" &
    wait $! || case $path in */"$(cat "$set/owner")") exit 1 ;; esac
  else
    "$@"
  fi
}

exec 9>>"$ledger/lock"
flock 9
mine=$ledger/owners/$(digest <"$set/owner")
wanted=' ' verdict=same

while read -r content mode user group replace path; do
  if [ "$verb" = restore ]; then
    wanted="$wanted$(locate "$path" look; echo "\${entry##*/}") " || :
    continue
  fi
  admit look
  case $wanted in *" \${entry##*/} "*) refuse "$path is another name of one of its other files" ;; esac
  wanted="$wanted\${entry##*/} "
  [ -n "$in_place" ] || verdict=different
done <"$set/list"

if [ "$verb" != check ]; then
  mkdir -p "$mine"
  cp "$set/owner" "$set/store" "$mine"
  while read -r content mode user group replace path; do
    [ "$verb" != restore ] || replace=true
    attempt write
  done <"$set/list"
fi

for taken in "$mine"/taken/*; do
  [ -d "$taken" ] || continue
  # One that a mount hides may come back.
  key=\${taken##*/} path=$(cat "$taken/path")
  case $wanted in *" \${key%.*}."*) continue ;; esac
  verdict=different
  [ "$verb" = check ] || attempt give_up "$taken"
done
[ "$verb" = check ] || [ -s "$set/list" ] || [ -n "$(ls -A "$mine/taken" 2>/dev/null)" ] || rm -rf "$mine"
echo "$verdict"
`;
