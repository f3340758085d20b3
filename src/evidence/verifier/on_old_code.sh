#!/usr/bin/env bash
# Runs a command on the code as it was before the work, and then puts the work back.
#
#   on-old-code 'SHELL COMMAND'
#   on-old-code PROGRAM ARGUMENT...
#
# The files are swapped in place, since the installed dependencies know only this directory.
here=$(dirname "$0")
root=$(<"$here/root")

# Gives the project the files of the version $1, which is "old" or "work", and builds what the install builds.
switch_to() (
  cd "$root" || exit
  xargs -0 rm -rf -- <"$here/changed"
  # A directory stays if it has other files.
  xargs -0 rmdir -- <"$here/directories" 2>/dev/null
  cp -RP "$here/$1/." . || exit
  if ! output=$(bash -e "$here/rebuild" 2>&1 </dev/null); then
    printf 'on-old-code: the build of the %s version failed:\n%s\n' "$1" "$output" >&2
  fi
)

if [ $# = 0 ]; then
  echo "Give a command, as in: $0 'make test'" >&2
  exit 2
fi
trap 'switch_to work' EXIT
switch_to old || exit
if [ $# = 1 ]; then bash -c "$1"; else "$@"; fi
