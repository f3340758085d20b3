#!/bin/sh
# Prints the variables that attach Foreman's test hooks, as lines NAME=VALUE, for a program that has
# lost them. A task runner may pass on only the variables that it knows, as Turborepo 2 does. Making
# it pass on all would give the tests variables that they lack in the project's CI.
#
# It prints nothing below a process that is recording tests. There a test has cleared the
# environment, and what it starts is not the user's test run.
variables=${0%/*}/variables
results=$(sed -n 's/^FOREMAN_HOOK_RESULTS=//p' "$variables")
pid=$PPID
while [ "${pid:-0}" -gt 1 ]; do
  # Each record is named RUNNER-PID-SUFFIX.
  for record in "$results"/*-"$pid"-*; do
    [ ! -e "$record" ] || exit 0
  done
  # A container may lack `ps`, and macOS lacks /proc.
  pid=$({ sed -n 's/^PPid://p' "/proc/$pid/status" || ps -o ppid= -p "$pid"; } 2>/dev/null | tr -d ' \t')
done
cat "$variables"
