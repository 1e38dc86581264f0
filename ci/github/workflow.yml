# Copy to .github/workflows/model.yml, and make `gate` a required check of the protected branch.
name: Model

# Add no path filter: a required check that is skipped stays pending.
on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

# Merges take turns, so that each is judged against the baseline that the one before it left.
concurrency: model-${{ github.event_name == 'push' && 'promotion' || github.run_id }}

jobs:
  gate:
    runs-on: ubuntu-latest
    outputs:
      verdict: ${{ steps.gate.outputs.verdict }}
    steps:
      - uses: actions/checkout@v6
        with:
          lfs: true
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # Fetch the candidate's predictions here, if they are not in the repository.

      # Name the repository that holds your copy of Gatekeeper, and pin a commit of it.
      - uses: OWNER/gatekeeper/ci/github@COMMIT
        id: gate
        with:
          candidate: candidate.json
          policy: gate/policy.yaml
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: gate-reports
          path: gate-reports
          if-no-files-found: ignore

  # Runs only if a new model passed. Keep the registry's credentials in this environment, and limit
  # the environment to the protected branch, so that no pull request can reach them.
  promote:
    needs: gate
    if: github.event_name == 'push' && needs.gate.outputs.verdict == 'pass'
    runs-on: ubuntu-latest
    environment: production
    permissions:
      contents: write
    steps:
      # promote.sh pushes the new baseline. If the branch's rules refuse the job's own token, give
      # the environment a secret PROMOTE_TOKEN that may bypass them.
      - uses: actions/checkout@v6
        with:
          lfs: true
          token: ${{ secrets.PROMOTE_TOKEN || github.token }}
          persist-credentials: true
      - run: ./promote.sh candidate.json
