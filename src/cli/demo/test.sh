#!/bin/sh
# shellcheck source=/dev/null
. ./slug.sh
status=0
check() {
  if [ "$(slug "$2")" = "$3" ]; then echo "ok - $1"; else echo "not ok - $1" && status=1; fi
}
echo '1..3'
check 'keeps a slug' 'hello' 'hello'
check 'uses lower case' 'Hello' 'hello'
check 'joins words' 'Hello World' 'hello-world'
exit $status
