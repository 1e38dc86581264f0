#!/bin/sh
# A CI step to copy: judge a candidate, keep the verdict, and promote only on a pass.
#
#   gate.sh CANDIDATE POLICY PROMOTE-COMMAND...
#
# Take the policy and its datasets from the protected branch, not from the change under review.
set -eu
candidate=$1 policy=$2
shift 2
if gatekeeper unchanged --policy "$policy" -- "$candidate"; then
  exit 0
fi
gatekeeper check "$candidate" --policy "$policy" --report verdict.json
exec "$@"
