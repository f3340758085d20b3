#!/bin/sh
# The demo's stand-in for a verifier. Like a real one, it tries titles that no test has, and backs each claim with a probe.
cat >/dev/null
probe() { echo ". ./slug.sh; got=\$(slug '$1'); echo \"'$1' gives '\$got'\"; [ \"\$got\" = $2 ]"; }
probe_as_json() { probe "$@" | sed 's/"/\\"/g'; }

pass=true findings=
if ! sh -c "$(probe top-10 top-10)" >/dev/null; then
  pass=false
  findings="{\"path\": \"slug.sh\", \"line\": 1, \"message\": \"Digits are dropped from a slug.\", \"probe\": \"$(probe_as_json top-10 top-10)\"}"
fi
cat <<JSON
{"pass": $pass, "findings": [$findings], "requirements": [
  {"requirement": "Words are in lower case", "met": true, "probe": "$(probe_as_json MOON moon)"},
  {"requirement": "Words are joined by hyphens", "met": true, "probe": "$(probe_as_json 'good night moon' good-night-moon)"}]}
JSON
