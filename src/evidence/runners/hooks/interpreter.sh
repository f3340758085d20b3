#!/bin/sh
# Keeps Foreman's test hooks attached to Python and Node. They are loaded through PYTHONPATH and
# NODE_OPTIONS, which a command such as `PYTHONPATH=src pytest` overwrites, and a task runner may
# drop. So a copy of this script stands first on PATH under the names python, node and others. It
# puts the hooks back, and then starts the real program.
bin=${0%/*}
hooks=${bin%/*}
if [ -z "${FOREMAN_HOOK_RESULTS-}" ]; then
  while IFS= read -r variable; do
    [ -z "$variable" ] || printenv "${variable%%=*}" >/dev/null || export "${variable?}"
  done <<END
$("$hooks/lost-variables")
END
fi
case ":${PYTHONPATH-}:" in
*":$hooks/python:"*) ;;
*) export PYTHONPATH="$hooks/python${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
case ${NODE_OPTIONS-} in
*"$hooks/"*) ;;
*) export NODE_OPTIONS="--require \"$hooks/node_modules/foreman/preload.cjs\" ${NODE_OPTIONS-}" ;;
esac

# The real program is the next one of this name on PATH.
other_dirs=$(IFS=: && set -f && for dir in $PATH; do [ "$dir" = "$bin" ] || printf '%s:' "$dir"; done)
other_dirs=${other_dirs%:}
# A version manager's shim may look on PATH again, and find this script. After a few rounds the
# script takes itself off PATH, which ends the loop.
export FOREMAN_HOOK_DEPTH=$((${FOREMAN_HOOK_DEPTH:-0} + 1))
if [ "$FOREMAN_HOOK_DEPTH" -gt 4 ]; then
  PATH=$other_dirs
fi
exec "$(PATH=$other_dirs command -v "${0##*/}")" "$@"
