#!/usr/bin/env bash
# Cargo and nextest run this in place of each program that they have built.
binary=$1
shift
names=${FOREMAN_HOOK_SELECTION:-/nonexistent}.rust

# Only the standard harness is sure to take the options below, and only it holds this word.
is_a_test_run() {
  [[ -z ${FOREMAN_HOOK_NESTED-} && $binary == */deps/* && " $* " != *' --list '* && " $* " != *' --logfile'* ]] &&
    { [[ -n ${NEXTEST-} ]] || grep -qF RUST_TEST_NOCAPTURE "$binary"; }
}

# nextest starts a process for each test, as `BINARY --exact NAME`.
if [[ -n ${NEXTEST-} && $1 == --exact && -f $names ]] && ! grep -qxF -- "$2" "$names"; then
  exit 0
fi
if ! is_a_test_run "$@" ||
  ! record=$(mktemp "${FOREMAN_HOOK_RESULTS:-/nonexistent}/cargo.XXXXXX" 2>/dev/null); then
  exec "$binary" "$@"
fi
export FOREMAN_HOOK_NESTED=1
target=${binary##*/}
echo "${CARGO_PKG_NAME-}::${target%-*}" >"$record"

if [[ -n ${NEXTEST-} ]]; then
  "$binary" "$@"
  status=$?
  if ((status == 0)); then
    printf 'ok %s\nexit 0\n' "$2" >>"$record"
  else
    printf 'failed %s\nexit 101\n' "$2" >>"$record"
  fi
else
  selection=()
  if [[ -f $names ]]; then
    # With no name at all, every test would run.
    selection=(no-such-test)
    while IFS= read -r name; do selection+=("$name"); done <"$names"
    [[ " $* " == *' --exact '* ]] || selection+=(--exact)
  fi
  log=$FOREMAN_HOOK_RESULTS/log-$$
  "$binary" --logfile "$log" "$@" "${selection[@]}"
  status=$?
  { cat "$log" && echo "exit $status"; } >>"$record" 2>/dev/null
fi

# Foreman's own extra runs read the records, and need the other binaries to run too.
[[ -z ${FOREMAN_HOOK_SELECTION-} ]] || exit 0
exit "$status"
