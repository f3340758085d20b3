#!/bin/sh
# The demo's stand-in for an agent. $1 names the scene.
cat >/dev/null
if [ "$FOREMAN_ROLE" = verifier ]; then
  # shellcheck source=/dev/null
  . ./slug.sh
  if [ "$(slug 'Good Night Moon')" = good-night-moon ]; then works=true; else works=false; fi
  echo "{\"pass\": $works, \"requirements\": [
    {\"requirement\": \"Words are in lower case\", \"met\": $works, \"test\": \"uses lower case\"},
    {\"requirement\": \"Words are joined by hyphens\", \"met\": $works, \"test\": \"joins words\"}]}"
  exit
fi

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
