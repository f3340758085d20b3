#!/usr/bin/env bash
# `go test -exec` runs this in place of a test binary. `go run` does too, with any program.
binary=$1
shift
if [[ $binary != *.test || -n ${FOREMAN_HOOK_NESTED-} ]] ||
  ! record=$(mktemp "${FOREMAN_HOOK_RESULTS:-/nonexistent}/go.XXXXXX" 2>/dev/null); then
  exec "$binary" "$@"
fi
export FOREMAN_HOOK_NESTED=1
pwd -P >"$record"

# The names come from verbose output. It is hidden again unless the user asked for it.
added='^(=== (RUN|PAUSE|CONT|NAME) |[[:space:]]*--- (PASS|SKIP): )'
if [[ " $* " == *' -test.v'* ]]; then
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
exit "${PIPESTATUS[0]}"
