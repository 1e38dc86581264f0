# Copy into .gitlab-ci.yml, or include it, and turn on "Pipelines must succeed".
# Set the CI/CD variable GATE_PACKAGE to a path or a pinned git URL of Gatekeeper.
variables:
  GATE_CANDIDATE: candidate.json
  GATE_POLICY: gate/policy.yaml

gate:
  stage: test
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    # -I keeps a module in the change under review from standing in for pip.
    - python -I -m pip install --quiet -- "${GATE_PACKAGE:?set it to a path or git URL of Gatekeeper}"
    # The policy, with its datasets, baseline and plugins, comes from the protected branch.
    - protected=$(mktemp -d)
    # In a fork's pipeline, `origin` and CI_DEFAULT_BRANCH are the fork's. So the default branch is
    # cloned from the project that the merge request is for.
    - |
      if [ -n "${CI_MERGE_REQUEST_PROJECT_URL:-}" ] && [ "$CI_MERGE_REQUEST_PROJECT_URL" != "${CI_PROJECT_URL:-}" ]; then
        login="!f() { echo username=gitlab-ci-token; echo password=\$CI_JOB_TOKEN; }; f"
        git -c credential.helper= -c credential.helper="$login" \
          clone --quiet --depth 1 -- "$CI_MERGE_REQUEST_PROJECT_URL" "$protected"
      else
        git fetch --quiet --depth 1 origin "refs/heads/$CI_DEFAULT_BRANCH"
        git worktree add --quiet --detach "$protected" FETCH_HEAD
      fi
    - rm -rf gate-reports
    - mkdir gate-reports
    - |
      if gatekeeper unchanged --policy "$protected/$GATE_POLICY" -- "$GATE_CANDIDATE"; then
        touch gate-reports/unchanged
      else
        gatekeeper check --policy "$protected/$GATE_POLICY" \
          --report gate-reports/verdict.json --report gate-reports/verdict.xml \
          --report gate-reports/verdict.html -- "$GATE_CANDIDATE"
      fi
  artifacts:
    when: always
    paths: [gate-reports]
    reports:
      junit: gate-reports/verdict.xml

# Runs only if `gate` succeeded. Keep the registry's credentials in protected variables.
promote:
  stage: deploy
  needs: [gate]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  environment: production
  resource_group: production
  script:
    - if [ ! -e gate-reports/unchanged ]; then ./promote.sh "$GATE_CANDIDATE"; fi
