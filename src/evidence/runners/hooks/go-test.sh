#!/usr/bin/env bash
# Records the result of each Go test for Foreman. `go test -exec` runs this in place of each
# package's test binary. `go run` does too, with any program. It was written for Go 1.26.
#
# Each package gets a file in FOREMAN_HOOK_RESULTS: its directory, and then its verbose output.
# FOREMAN_HOOK_SELECTION is set only in Foreman's extra runs, which go on after a failure and may be
# for a few named tests. FOREMAN_HOOK_NESTED marks what a test has started, which is not recorded.
binary=$1
shift
if [[ $binary != *.test || -n ${FOREMAN_HOOK_NESTED-} ]] ||
  ! record=$(mktemp "${FOREMAN_HOOK_RESULTS:-/nonexistent}/go-$$-XXXXXX" 2>/dev/null); then
  exec "$binary" "$@"
fi
export FOREMAN_HOOK_NESTED=1
pwd -P >"$record"

# The names come from verbose output. It is hidden again unless the user asked for it.
added='^(=== (RUN|PAUSE|CONT|NAME) |[[:space:]]*--- (PASS|SKIP): )'
if [[ " $* " == *' -test.v'* ]]; then
  # This pattern matches no line.
  added='a^'
fi
selection=()
if [[ -n ${FOREMAN_HOOK_SELECTION-} ]]; then
  selection=(-test.failfast=false)
  if [[ -f $FOREMAN_HOOK_SELECTION.go ]]; then
    selection+=("-test.run=$(<"$FOREMAN_HOOK_SELECTION.go")")
  fi
fi
"$binary" -test.v=true "$@" "${selection[@]}" 2>&1 | tee -a "$record" | grep -aEv --line-buffered "$added"
# The status must be the binary's, and not that of grep.
exit "${PIPESTATUS[0]}"
