#!/bin/sh
# One step of a rollout: look at the live rows until the canary decides, and then act.
#
#   rollout.sh POLICY EXPORT ADVANCE WITHDRAW [CANARY-OPTION...]
#
# EXPORT is a program that writes every row of this step so far, as CSV, to the path that it is
# given. WITHDRAW runs unless the canary passes within LOOKS looks, which are PAUSE seconds apart.
set -eu
policy=$1 export_rows=$2 advance=$3 withdraw=$4
shift 4
trap '"$withdraw"' EXIT
trap 'exit 2' INT TERM
looks=${LOOKS:-288}
while :; do
  "$export_rows" live.csv
  code=0
  gatekeeper canary live.csv --policy "$policy" --report canary.json "$@" || code=$?
  looks=$((looks - 1))
  if [ "$code" -ne 3 ] || [ "$looks" -le 0 ]; then break; fi
  sleep "${PAUSE:-300}"
done
[ "$code" -eq 0 ] || exit "$code"
trap - EXIT
exec "$advance"
