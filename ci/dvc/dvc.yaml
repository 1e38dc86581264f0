# Add these to your own dvc.yaml. Run `dvc repro gate` on a pull request, and `dvc repro promote` on
# the protected branch.
stages:
  gate:
    # The folder gate/ holds the policy with its datasets, baseline and plugins. `dvc get` takes it
    # from the protected branch, whether git or DVC tracks each file.
    # In a fork, `origin` is the fork. So the branch is fetched from the first of these that is set:
    # GATE_REPOSITORY, the project that a GitLab merge request is for, `upstream`, and `origin`.
    cmd: >-
      protected=$(mktemp -d) && trap 'rm -rf "$protected"' EXIT &&
      parent=$(printf '%s\n' "$GATE_REPOSITORY" "$CI_MERGE_REQUEST_PROJECT_URL"
      "$(git remote | grep -x upstream)" origin | grep -m 1 .) &&
      git fetch --quiet --no-tags -- "$parent" +refs/heads/main:refs/remotes/gate-protected/main &&
      dvc get --quiet . gate --rev "$(git rev-parse --verify refs/remotes/gate-protected/main)"
      --out "$protected/gate" &&
      if gatekeeper unchanged candidate.json --policy "$protected/gate/policy.yaml"; then
      echo '"unchanged"' | tee verdict.json verdict.html > passed.json; else
      gatekeeper check candidate.json --policy "$protected/gate/policy.yaml"
      --report verdict.json --report verdict.html &&
      cp verdict.json passed.json; fi
    deps:
      - candidate.json
      - predictions.csv
    # DVC cannot see a change on another branch, so it must not reuse an earlier pass.
    always_changed: true
    outs:
      - verdict.json: {cache: false}
      - verdict.html: {cache: false}
      - passed.json: {cache: false}

  # DVC removes passed.json before the gate runs, and writes it again only if the gate does not block.
  promote:
    cmd: grep -qx '"unchanged"' passed.json || ./promote.sh candidate.json
    deps:
      - passed.json
