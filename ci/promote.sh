#!/bin/sh
# An example to copy to your repository's root. The policy has `baseline: champion/candidate.json`.
set -eu
candidate=$1

# Deploy the model here.

# Make it the baseline, with every file that its manifest names, so that the next one must beat it.
mkdir -p gate/champion
cp -- "$candidate" gate/champion/candidate.json
cp predictions.csv gate/champion/
git add gate/champion
git -c user.name=Gatekeeper -c user.email=gatekeeper@example.invalid \
  commit --quiet --message "Make the promoted model the baseline"
# The branch may have moved on since this run began. If its baseline has too, this stops.
git -c user.name=Gatekeeper -c user.email=gatekeeper@example.invalid \
  pull --quiet --rebase origin main
git push --quiet origin HEAD:refs/heads/main
