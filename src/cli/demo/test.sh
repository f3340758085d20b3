#!/bin/sh
# shellcheck source=/dev/null
. ./slug.sh
check() { [ "$(slug "$1")" = "$2" ] || { echo "FAIL: slug '$1' is not '$2'"; exit 1; }; }
check 'Hello' 'hello'
check 'Hello World' 'hello-world'
echo PASS
