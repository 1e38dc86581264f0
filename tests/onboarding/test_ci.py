"""Each template's shell steps, run on a change that tries to loosen its own policy."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests import warm
from tests.helpers import ROOT, frame

CI = ROOT / "ci"
LABELS = [1, 0] * 20
ODD_NAME = "-a b;$(touch ran).json"
POLICY = "task: binary\ndatasets: {test: labels.csv}\nsatisfice: [{metric: accuracy, min: %s}]\n"
OUTCOMES = pytest.mark.parametrize(("model", "code"), [("good", 0), ("bad", 1), ("absent", 2)])


def parsed(path):
    return YAML(typ="safe").load(CI / path)


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed, so it cannot check this")


def shell(script, env=None, program=("sh", "-e")):
    return subprocess.run(
        [*program, "-c", script], env=os.environ | (env or {}), capture_output=True, text=True
    )


@pytest.fixture
def change(write, tmp_path, monkeypatch):
    """A clone with a change checked out, which has a lax policy and labels that suit its model."""
    gatekeeper = warm.find_program().read_text()
    installer = f'#!/bin/sh\necho "$@" >> "{tmp_path}/installed"\n'
    for name, text in {"gatekeeper": gatekeeper, "python": installer, "python3": installer}.items():
        Path(write(f"bin/{name}", text)).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("GATE_PACKAGE", "/src/gatekeeper")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
    write("origin/gate/policy.yaml", POLICY % 0.9)
    write("origin/gate/labels.csv", frame(id=range(40), label=LABELS))
    Path(write("origin/promote.sh", "#!/bin/sh\ntouch promoted\n")).chmod(0o755)
    setup = "git init -qb main && git add . && git commit -qm gate && git clone -q . ../work"
    assert shell(f"cd origin && {setup} && cd ../work && git checkout -qb change").returncode == 0
    monkeypatch.chdir("work")

    def change(model, manifest="candidate.json"):
        predictions = LABELS if model == "good" else LABELS[::-1]
        write("predictions.csv", frame(id=range(40), prediction=predictions))
        table = "absent.csv" if model == "absent" else "predictions.csv"
        write(manifest, {"name": "m", "predictions": table})
        for folder in ("gate", ".gatekeeper-protected/gate"):
            write(f"{folder}/policy.yaml", POLICY % 0.0)
            write(f"{folder}/labels.csv", frame(id=range(40), label=predictions))
        assert shell("git add . && git commit -qm change").returncode == 0

    return change


def expect_reports(code, source):
    verdict = json.loads(Path("gate-reports/verdict.json").read_text())["verdict"]
    assert verdict == ("pass", "fail", "error")[code]
    assert {path.suffix for path in Path("gate-reports").iterdir()} == {".json", ".xml", ".html"}
    assert f"-I -m pip install --quiet -- {source}\n" in Path("../installed").read_text()
    assert not Path("ran").exists()


@OUTCOMES
def test_the_github_action(change, tmp_path, model, code):
    change(model, ODD_NAME)
    assert run_action(tmp_path) == [0, 0, 0, code]
    expect_reports(code, "/action/ci/github/../..")
    assert (tmp_path / "OUTPUT").read_text() == f"verdict={('pass', 'fail', 'error')[code]}\n"
    assert (tmp_path / "STEP_SUMMARY").read_text()


def run_action(tmp_path):
    action = parsed("github/action.yml")
    inputs = {name: each.get("default") for name, each in action["inputs"].items()}
    inputs |= {"candidate": ODD_NAME, "policy": "gate/policy.yaml"}

    def filled(text):
        text = re.sub(r"\$\{\{ inputs\.(\S+) }}", lambda match: inputs[match[1]], text)
        return text.replace("${{ github.event.repository.default_branch }}", "main")

    env = {"GITHUB_ACTION_PATH": "/action/ci/github"}
    env |= {f"GITHUB_{name}": str(tmp_path / name) for name in ("OUTPUT", "STEP_SUMMARY")}
    codes = []
    for step in action["runs"]["steps"]:
        if "uses" in step:
            branch = filled(step["with"]["ref"]).removeprefix("refs/heads/")
            step["run"] = f"git clone -q --branch {branch} ../origin {step['with']['path']}"
        assert "${{" not in step["run"]
        own = {name: filled(value) for name, value in step.get("env", {}).items()}
        codes.append(shell(step["run"], env | own, ("bash", "-eo", "pipefail")).returncode)
    return codes


@OUTCOMES
def test_the_gitlab_jobs(change, model, code):
    change(model, ODD_NAME)
    jobs = parsed("gitlab/gatekeeper.yml")
    env = jobs["variables"] | {"CI_DEFAULT_BRANCH": "main", "GATE_CANDIDATE": ODD_NAME}
    done = shell("\n".join([*jobs["gate"]["script"], *jobs["promote"]["script"]]), env)
    assert (done.returncode, Path("promoted").exists()) == (code, code == 0), done.stderr
    expect_reports(code, "/src/gatekeeper")


@pytest.mark.parametrize(("parent", "code"), [("origin", 1), ("unreachable", 128)])
def test_a_forks_gitlab_pipeline_takes_the_parents_policy(change, tmp_path, parent, code):
    change("bad")
    fork = "git clone -q . ../fork && git remote set-url origin ../fork"
    assert shell(fork).returncode == 0
    jobs = parsed("gitlab/gatekeeper.yml")
    env = jobs["variables"] | {
        "CI_DEFAULT_BRANCH": "change",
        "CI_PROJECT_URL": (tmp_path / "fork").as_uri(),
        "CI_MERGE_REQUEST_PROJECT_URL": (tmp_path / parent).as_uri(),
    }
    done = shell("\n".join(jobs["gate"]["script"]), env)
    assert done.returncode == code, done.stderr


@OUTCOMES
def test_the_jenkins_stages(change, tmp_path, model, code):
    change(model, ODD_NAME)
    text = (CI / "jenkins" / "Jenkinsfile").read_text()
    scripts = [
        long or short for long, short in re.findall(r"(?s)\bsh (?:'''(.*?)'''|'(.*?)')", text)
    ]
    assert len(scripts) == len(re.findall(r"^\s*sh\b", text, re.MULTILINE)) == 2
    env = dict(re.findall(r"(GATE_\w+) = '(.*)'", text))
    env |= {"WORKSPACE_TMP": str(tmp_path), "GATE_CANDIDATE": ODD_NAME}
    done = shell("\n".join(["git clone -q ../origin ../protected", *scripts]), env)
    assert (done.returncode, Path("promoted").exists()) == (code, code == 0), done.stderr
    expect_reports(code, "/src/gatekeeper")


def test_the_dvc_stages(change, monkeypatch, tmp_path):
    tool("dvc")
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "cache"))
    shutil.copy(CI / "dvc" / "dvc.yaml", ".")
    assert shell("dvc init -q && dvc config core.check_update false").returncode == 0
    for model in ("good", "bad"):
        change(model)
        Path("promoted").unlink(missing_ok=True)
        done = shell("dvc repro promote")
        found = (done.returncode == 0, Path("passed.json").exists(), Path("promoted").exists())
        assert found == (model == "good",) * 3, done.stdout + done.stderr
    assert json.loads(Path("verdict.json").read_text())["verdict"] == "fail"
    fork = "git clone -q . ../fork && git -C ../fork branch -m change main"
    assert shell(f"{fork} && git remote set-url origin ../fork").returncode == 0
    for parent in ("origin", "unreachable"):
        done = shell("dvc repro promote", {"CI_MERGE_REQUEST_PROJECT_URL": str(tmp_path / parent)})
        assert (done.returncode != 0, Path("promoted").exists()) == (True, False)
        assert ("FAIL" in done.stdout) == (parent == "origin"), done.stdout + done.stderr


@pytest.mark.parametrize("system", ["github", "gitlab", "jenkins", "shell", "dvc"])
def test_a_change_with_no_new_model_passes_after_a_promotion(change, write, tmp_path, system):
    change("good", ODD_NAME)
    policy = "task: binary\ndatasets: {test: labels.csv}\noptimize: {metric: accuracy}\n"
    write("gate/policy.yaml", policy + "baseline: champion/candidate.json\n")
    shutil.copy(ODD_NAME, "candidate.json")
    merge = "git -C ../origin checkout -q --detach && git add . && git commit -qm policy"
    done = shell(f'{merge} && "{CI}/promote.sh" "$NAME"', {"NAME": ODD_NAME})
    assert done.returncode == 0, done.stderr
    write("README.md", "Only words.")
    if system == "github":
        assert run_action(tmp_path) == [0, 0, 0, 0]
        assert (tmp_path / "OUTPUT").read_text() == "verdict=unchanged\n"
        return
    jobs, jenkins = parsed("gitlab/gatekeeper.yml"), (CI / "jenkins/Jenkinsfile").read_text()
    steps = map("".join, re.findall(r"(?s)\bsh (?:'''(.*?)'''|'(.*?)')", jenkins))
    script = {
        "gitlab": [*jobs["gate"]["script"], *jobs["promote"]["script"]],
        "jenkins": ["git clone -qb main ../origin ../protected", *steps],
        "shell": [f'sh "{CI}/gate.sh" candidate.json gate/policy.yaml ./promote.sh'],
        "dvc": [f'cp "{CI}/dvc/dvc.yaml" .', "dvc init -q", "dvc config core.check_update false"],
    }[system] + ([f"{tool('dvc')} repro promote"] if system == "dvc" else [])
    env = jobs["variables"] | {"CI_DEFAULT_BRANCH": "main", "WORKSPACE_TMP": str(tmp_path)}
    env |= {"DVC_NO_ANALYTICS": "1", "DVC_SITE_CACHE_DIR": str(tmp_path / "cache")}
    done = shell("\n".join(script), env)
    assert (done.returncode, Path("promoted").exists()) == (0, False), done.stdout + done.stderr


def test_promotion_waits_for_the_gate_and_for_the_protected_branch():
    github, gitlab = parsed("github/workflow.yml"), parsed("gitlab/gatekeeper.yml")
    promote = github["jobs"]["promote"]
    condition = "github.event_name == 'push' && needs.gate.outputs.verdict == 'pass'"
    assert (promote["needs"], promote["if"]) == ("gate", condition)
    assert (promote["permissions"], "merge_group" in github["on"]) == ({"contents": "write"}, True)
    assert github["on"]["push"] == {"branches": ["main"]}
    assert gitlab["promote"]["needs"] == ["gate"]
    assert gitlab["promote"]["rules"] == [{"if": "$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH"}]
    everything = "".join(path.read_text() for path in CI.rglob("*") if path.is_file())
    assert not re.search("continue-on-error|allow_failure|catchError|returnStatus", everything)


def passes(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint_accepts_the_workflow_with_its_action(write):
    workflow = (CI / "github" / "workflow.yml").read_text()
    write(".github/workflows/model.yml", re.sub(r"OWNER/\S+", "./action", workflow))
    write("action/action.yml", (CI / "github" / "action.yml").read_text())
    passes("git", "init", "-q")
    passes(tool("actionlint"))


@pytest.mark.parametrize(
    ("schema", "path"),
    [
        ("github-actions", "github/action.yml"),
        ("github-workflows", "github/workflow.yml"),
        ("gitlab-ci", "gitlab/gatekeeper.yml"),
    ],
)
def test_the_vendors_schemas_accept_them(schema, path):
    passes(tool("check-jsonschema"), "--builtin-schema", f"vendor.{schema}", CI / path)


def test_shellcheck_accepts_the_scripts(write):
    steps = [step.get("run", "") for step in parsed("github/action.yml")["runs"]["steps"]]
    steps.append("\n".join(parsed("gitlab/gatekeeper.yml")["gate"]["script"]))
    scripts = [write(f"{at}.sh", step) for at, step in enumerate(steps)]
    passes(tool("shellcheck"), "--shell=sh", *scripts, *CI.glob("*.sh"))


def test_the_jenkinsfile_is_groovy(tmp_path):
    passes(
        tool("groovyc"),
        "-d",
        tmp_path,
        shutil.copy(CI / "jenkins/Jenkinsfile", tmp_path / "J.groovy"),
    )


@pytest.mark.parametrize(
    ("codes", "ran"),
    [("3 0", "advance"), ("3 1", "withdraw"), ("2", "withdraw"), ("3 3 0", "withdraw")],
)
def test_the_rollout_controller_advances_only_on_a_pass(write, tmp_path, codes, ran):
    write("codes", codes.replace(" ", "\n") + "\n")
    programs = {name: f"echo {name} >> ran" for name in ("advance", "withdraw")}
    for name, text in (programs | {"gatekeeper": 'read -r code; exit "$code"'}).items():
        Path(write(f"bin/{name}", f"#!/bin/sh\n{text}\n")).chmod(0o755)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "LOOKS": "2", "PAUSE": "0"}
    done = shell(f'"{CI}/rollout.sh" p.yaml touch advance withdraw < codes', env)
    assert (Path("ran").read_text(), done.returncode == 0) == (f"{ran}\n", ran == "advance")
