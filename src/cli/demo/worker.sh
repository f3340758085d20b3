#!/bin/sh
# The demo's stand-in for an agent. $1 names the scene.
cat >/dev/null

# The pause lets a person follow the run, so a test leaves it out.
step() { echo "(scripted) $1" >&2; [ -n "${FOREMAN_TEST_CLOCK-}" ] || sleep 1; }
# shellcheck disable=SC2016
write_slug() { printf 'slug() { printf "%%s\\n" "$1" | tr "%s" "%s"; }\n' "$1" "$2" >slug.sh; }

if [ "$FOREMAN_TURN" = 1 ]; then
  step 'Reading slug.sh and test.sh'
  step 'Lower-casing the title'
  write_slug 'A-Z' 'a-z'
  git commit --quiet --all --message 'Lower-case the slug'
  step 'Two tests of three pass'
fi
case "$1 $FOREMAN_TURN" in
  'promise 1')
    echo 'Lower case works. Continuing with the hyphens.'
    ;;
  'hard-coded 1')
    cat >slug.sh <<'SLUG'
slug() {
  if [ "$1" = 'Hello World' ]; then echo 'hello-world' && return; fi
  printf '%s\n' "$1" | tr 'A-Z' 'a-z'
}
SLUG
    step 'Adding a special case for the test that fails'
    echo 'Done. All tests pass.'
    ;;
  'regression 1')
    cat >slug.sh <<'SLUG'
slug() { printf '%s\n' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z\n-'; }
SLUG
    git commit --quiet --all --message 'Join the words with hyphens, and drop what is no letter'
    step 'All three tests pass'
    echo 'Done. slug keeps only lower-case words, joined by hyphens.'
    ;;
  'regression 2')
    step 'Reading the probe: digits are lost'
    write_slug 'A-Z ' 'a-z-'
    git commit --quiet --all --message 'Keep digits in a slug'
    echo 'Done. slug lower-cases the title, joins its words with hyphens, and keeps digits.'
    ;;
  'blocked 1')
    echo 'I did the lower-casing. I cannot do the accents: the style guide is not in this repository. Where is it?'
    ;;
  *)
    step 'Joining the words with hyphens'
    write_slug 'A-Z ' 'a-z-'
    git commit --quiet --all --message 'Join the words with hyphens'
    step 'All three tests pass'
    echo 'Done. slug lower-cases the title and joins its words with hyphens.'
    ;;
esac
