"""`validate`, `schema` and `completion`."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from tests.helpers import ROOT

CHURN = ROOT / "examples" / "churn"
RULE = {"metric": "f1", "min": 0.5}
PAIR = {"between": ["dev", "test"]}


def test_validate_reads_no_data(run, write):
    policy = {"task": "binary", "datasets": {"test": "absent.csv"}, "optimize": {"metric": "f1"}}
    done = run("validate", write("p.json", policy))
    assert (done.code, done.out) == (0, "VALID  p.json, with 1 rule: optimize\n")


def test_validate_gives_every_fault_of_every_file(run, write):
    write(
        "a.yaml", "task: binary\nsatisfice:\n  - {metric: recal, min: 1}\n  - {metric: f1, mn: 1}"
    )
    done = run("validate", "a.yaml", "absent.yaml", CHURN / "policy.yaml")
    assert (done.code, done.out.count("VALID")) == (2, 1)
    for fault in ("a.yaml, line 3", "Did you mean 'recall'?", "a.yaml, line 4", "absent.yaml"):
        assert fault in done.said


def test_validate_and_schema_know_one_file_plugins(run, write):
    write("p.json", {"task": "regression", "satisfice": [{"metric": "tail_error", "max": 1}]})
    plugin = f"--plugin={ROOT}/plugins/example/gatekeeper_example/metric.py"
    assert (run("validate", "p.json").code, run("validate", "p.json", plugin).code) == (2, 0)
    assert '"tail_error"' in run("schema", "policy", plugin).out


@pytest.fixture(scope="module")
def made():
    """The validator of each kind of document, so that each schema is made and checked once."""
    return {}


@pytest.fixture
def faults(run, made):
    def faults(kind, document):
        if kind not in made:
            schema = json.loads(run("schema", kind).out)
            Draft202012Validator.check_schema(schema)
            made[kind] = Draft202012Validator(schema)
        return [error.message for error in made[kind].iter_errors(document)]

    return faults


def in_the_manual(language):
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    pattern = rf"(?s)```{language}\n(.*?)```"
    return [block for page in pages for block in re.findall(pattern, page.read_text())]


def test_every_policy_in_the_project_fits_the_schema(faults):
    files = [*ROOT.glob("policies/*.yaml"), *ROOT.glob("examples/*/policy.yaml")]
    blocks = [b for b in in_the_manual("yaml") if re.search("satisfice|optimize|distribution", b)]
    for text in (*(path.read_text() for path in files), *blocks):
        assert faults("policy", YAML(typ="safe").load(text)) == [], text


def test_every_manifest_in_the_project_fits_the_schema(faults):
    blocks = [block for block in in_the_manual("json") if re.match(r'\{\s*"name"', block)]
    for text in (*(path.read_text() for path in ROOT.glob("examples/*/*.json")), *blocks):
        assert faults("manifest", json.loads(text)) == [], text


def test_verdicts_of_every_outcome_fit_the_schema(run, faults):
    policy = f"--policy={CHURN}/policy.yaml"
    good, bad = CHURN / "boosted.json", CHURN / "tree.json"
    for command in (["check", good], ["check", bad], ["check", "absent"], ["select", good, bad]):
        verdict = json.loads(run(*command, policy, "--format=json").out)
        assert faults("verdict", verdict) == []
        assert faults("verdict", verdict | {"verdict": "maybe"})
        assert faults("verdict", verdict | {"rule": []})


@pytest.mark.parametrize(
    ("kind", "document"),
    [
        (
            "policy",
            {"satisfice": [RULE | {"per": ["a", "b"], "max_gap": "5%", "reference": [1, 2]}]},
        ),
        ("policy", {"distribution": [{"check": "leakage", "by": "id", "max": "1%", **PAIR}]}),
        ("policy", {"distribution": [{"check": "stratification", **PAIR}], "positive": True}),
        ("policy", {"generalization": {"metric": "f1", "max_drop": {"dev": 0.1}}}),
        ("policy", {"probes": {"timeout": "2min", "runs": 5}, "plugins": "p.py"}),
        ("manifest", {"name": "m", "version": 14, "metrics": "m.json"}),
        (
            "manifest",
            {"name": "m", "model": "m.onnx", "folds": {"path": "f", "columns": {"a": "b"}}},
        ),
    ],
)
def test_short_forms_fit_the_schema(faults, kind, document):
    assert faults(kind, document) == []


@pytest.mark.parametrize(
    ("kind", "document"),
    [
        ("policy", {"satisfies": [RULE]}),
        ("policy", {"optimize": {"metric": "f1", "min_improvment": 0}}),
        ("policy", {"optimize": None}),
        ("policy", {"satisfice": [RULE | {"evidence": "proved"}]}),
        ("policy", {"satisfice": [RULE | {"min_rows": -1}]}),
        ("policy", {"satisfice": [{"min": 1}]}),
        ("policy", {"columns": {"lable": "y"}}),
        ("policy", {"confidence": 95}),
        ("policy", {"probes": {"batchsize": 1}}),
        ("policy", {"distribution": [{"check": "drift", "by": "id", **PAIR}]}),
        ("policy", {"distribution": [{"check": "drift", "between": ["dev"]}]}),
        ("policy", {"generalization": {"metric": "f1", "max_drop": 0.1, "split": ["dev"]}}),
        ("policy", {"learning_curve": {"metric": "loss", "maxdrop": 0.1}}),
        ("manifest", {"version": "1"}),
        ("manifest", {"name": "m", "threshold": None}),
        ("manifest", {"name": "m", "prediction": "t.csv"}),
        ("manifest", {"name": "m", "columns": {"label": "y"}}),
        ("manifest", {"name": "m", "model": {"file": "m.onnx"}}),
    ],
)
def test_mistakes_do_not_fit_the_schema(faults, kind, document):
    assert faults(kind, document)


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        (
            "bash",
            'eval "$(gatekeeper completion bash)"; COMP_WORDS=(gatekeeper init --template ra); '
            'COMP_CWORD=3; _gatekeeper_completion gatekeeper; echo "${COMPREPLY[@]}"',
        ),
        (
            "fish",
            "gatekeeper completion fish | source; complete -C 'gatekeeper init --template ra'",
        ),
        (
            "zsh",
            'compdef() { :; }; eval "$(gatekeeper completion zsh)"; CURRENT=4; '
            "words=(gatekeeper init --template ra); compadd() { echo ${(P)@[-1]}; }; "
            "_gatekeeper_completion",
        ),
    ],
    ids=["bash", "fish", "zsh"],
)
def test_the_shell_completes(write, tmp_path, shell, script):
    program = shutil.which(shell) or pytest.skip(f"{shell} is not installed")
    write("gatekeeper", f'#!/bin/sh\nexec "{sys.executable}" -P -m gatekeeper "$@"\n')
    (tmp_path / "gatekeeper").chmod(0o755)
    env = os.environ | {
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(tmp_path),
    }
    done = subprocess.run([program, "-c", script], env=env, capture_output=True, text=True)
    assert done.stdout.split() == ["rare-event"], done.stderr


def test_help_explains_every_command_and_option(run):
    from gatekeeper.cli import cli

    listed = run("--help").out
    assert "..." not in listed.partition("\n")[2]
    commands = [cli.get_command(None, name) for name in cli.list_commands(None)]
    assert all(f"\n  {command.name} " in listed for command in commands)
    for command in commands:
        commands += getattr(command, "commands", {}).values()
        options = [each for each in command.params if each.param_type_name == "option"]
        assert all(each.help for each in options), command.name
