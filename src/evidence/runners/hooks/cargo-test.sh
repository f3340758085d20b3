#!/usr/bin/env bash
# Records the result of each Rust test for Foreman. Foreman names this script as cargo's target
# runner, so cargo and nextest run it in place of each program that they have built. It was written
# for cargo 1.95 and nextest 0.9.
#
# Each test binary gets a file in FOREMAN_HOOK_RESULTS: a line `package::binary`, libtest's log, and
# a line `exit STATUS`. FOREMAN_HOOK_SELECTION is set only in Foreman's extra runs, which go on
# after a failure and may be for a few named tests. FOREMAN_HOOK_NESTED marks what a test has
# started, which is not recorded.
#
# The arguments are a number, that many words of the user's own runner, the binary, and its options.
command=("${@:2:$1+1}")
shift $(($1 + 1))
binary=$1
shift
names=${FOREMAN_HOOK_SELECTION:-/nonexistent}.rust

# `cargo run` comes here too, and so do tests with a harness of their own. Only the standard harness
# is sure to take the options below, and only its binaries hold the word RUST_TEST_NOCAPTURE.
# libtest fails if --logfile is given twice. The name of a test binary ends in a hash, in both layouts
# of the build directory, and that of a program for `cargo run` does not.
is_a_test_run() {
  [[ -z ${FOREMAN_HOOK_NESTED-} && $binary =~ -[0-9a-f]{16}$ && " $* " != *' --list '* && " $* " != *' --logfile'* ]] &&
    { [[ -n ${NEXTEST-} ]] || grep -qF RUST_TEST_NOCAPTURE "$binary"; }
}

# nextest starts a process for each test, as `BINARY --exact NAME`. One that is not selected ends
# here.
if [[ -n ${NEXTEST-} && $1 == --exact && -f $names ]] && ! grep -qxF -- "$2" "$names"; then
  exit 0
fi
if ! is_a_test_run "$@" ||
  ! record=$(mktemp "${FOREMAN_HOOK_RESULTS:-/nonexistent}/cargo-$$-XXXXXX" 2>/dev/null); then
  exec "${command[@]}" "$@"
fi
export FOREMAN_HOOK_NESTED=1
target=${binary##*/}
# The binary's name ends in a hash, which is left out because it changes between builds.
echo "${CARGO_PKG_NAME-}::${target%-*}" >"$record"

if [[ -n ${NEXTEST-} ]]; then
  "${command[@]}" "$@"
  status=$?
  if ((status == 0 && ${NEXTEST_ATTEMPT:-1} > 1)); then
    printf 'retried %s\nexit 0\n' "$2" >>"$record"
  elif ((status == 0)); then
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
  # The log is read and not the output, in which a test can print lines that look like results.
  log=$FOREMAN_HOOK_RESULTS/log-$$
  "${command[@]}" --logfile "$log" "$@" "${selection[@]}"
  status=$?
  { cat "$log" && echo "exit $status"; } >>"$record" 2>/dev/null
fi

# Foreman's own extra runs read the records, and need the other binaries to run too. Only a
# failure that nextest is going to retry must still be seen.
if [[ -n ${FOREMAN_HOOK_SELECTION-} ]] && ((${NEXTEST_ATTEMPT:-1} >= ${NEXTEST_TOTAL_ATTEMPTS:-1})); then
  exit 0
fi
exit "$status"
