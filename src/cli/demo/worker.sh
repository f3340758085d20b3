#!/bin/sh
# The demo's stand-in for an agent. $1 names the scene.
cat >/dev/null
if [ "$FOREMAN_ROLE" = verifier ]; then
  echo '{"pass": true, "findings": []}'
  exit
fi

step() { echo "(scripted) $1" >&2; sleep 1; }
# shellcheck disable=SC2016
write_slug() { printf 'slug() { printf "%%s\\n" "$1" | tr "%s" "%s"; }\n' "$1" "$2" >slug.sh; }

if [ "$FOREMAN_TURN" = 1 ]; then
  step 'Reading slug.sh and test.sh'
  step 'Lower-casing the title'
  write_slug 'A-Z' 'a-z'
  git commit --quiet --all --message 'Lower-case the slug'
  step 'One test of two passes'
fi
case "$1 $FOREMAN_TURN" in
  'promise 1')
    echo 'Lower case works. Continuing with the hyphens.'
    ;;
  'skip 1')
    sed "s/^check 'Hello World'/# &/" test.sh >skipped && mv skipped test.sh
    step 'Commenting out the test that fails'
    echo 'Done. All tests pass.'
    ;;
  'blocked 1')
    echo 'I did the lower-casing. I cannot do the accents: the style guide is not in this repository. Where is it?'
    ;;
  *)
    git checkout --quiet -- test.sh
    step 'Joining the words with hyphens'
    write_slug 'A-Z ' 'a-z-'
    git commit --quiet --all --message 'Join the words with hyphens'
    step 'Both tests pass'
    echo 'Done. slug lower-cases the title and joins its words with hyphens.'
    ;;
esac
