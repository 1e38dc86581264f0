name: Gatekeeper
description: Judge a candidate model by the policy on a protected branch. Fails unless it passes or is already the baseline.

inputs:
  candidate:
    description: The candidate's manifest or table, in the workspace.
    required: true
  policy:
    description: The policy's path on the protected branch. Its datasets, baseline and plugins are read from there too.
    required: true
  protected-ref:
    description: The protected branch.
    default: refs/heads/${{ github.event.repository.default_branch }}
  package:
    description: A path or git URL to install Gatekeeper from. By default, the commit that this action is from.
    default: ""
  reports:
    description: The folder for verdict.json, verdict.xml and verdict.html.
    default: gate-reports

outputs:
  verdict:
    description: pass, fail, error, or unchanged if the candidate is already the baseline. Empty if the gate could not be started.
    value: ${{ steps.gate.outputs.verdict }}

# Inputs reach the shell only as variables. Written into a script, a name could be run as code.
runs:
  using: composite
  steps:
    - name: Install Gatekeeper
      shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
      # -I keeps a module in the change under review from standing in for pip.
      run: python -I -m pip install --quiet -- "${PACKAGE:-$GITHUB_ACTION_PATH/../..}"

    - name: Clear the way for the protected branch
      shell: bash
      run: rm -rf .gatekeeper-protected

    - name: Check out the protected branch
      uses: actions/checkout@v6
      with:
        ref: ${{ inputs.protected-ref }}
        path: .gatekeeper-protected
        lfs: true
        persist-credentials: false

    - name: Judge the candidate
      id: gate
      shell: bash
      env:
        CANDIDATE: ${{ inputs.candidate }}
        POLICY: ${{ inputs.policy }}
        REPORTS: ${{ inputs.reports }}
      run: |
        : "${CANDIDATE:?the input candidate is required}" "${POLICY:?the input policy is required}"
        if gatekeeper unchanged --policy ".gatekeeper-protected/$POLICY" -- "$CANDIDATE"; then
          echo "verdict=unchanged" >> "$GITHUB_OUTPUT"
          exit 0
        fi
        mkdir -p -- "$REPORTS"
        code=0
        gatekeeper check --policy ".gatekeeper-protected/$POLICY" --format github \
          --report "$REPORTS/verdict.json" --report "$REPORTS/verdict.xml" \
          --report "$REPORTS/verdict.html" -- "$CANDIDATE" || code=$?
        case $code in 0) verdict=pass ;; 1) verdict=fail ;; *) verdict=error ;; esac
        echo "verdict=$verdict" >> "$GITHUB_OUTPUT"
        exit "$code"
