"""Each ready policy passes a model that meets it, and blocks one that does not."""

import json
import re
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import numpy as np
import pytest

import gatekeeper
from gatekeeper.scaffold.templates import templates
from tests.helpers import ROOT, frame

ROWS = 6000
rng = np.random.default_rng(0)
NOISE, CHANCE, AMOUNT = rng.normal(size=ROWS), rng.random(ROWS), rng.normal(50, 10, ROWS)
SEGMENT = np.arange(ROWS) % 3


def classifier(skill, rate=0.4):
    label = (rate > CHANCE) * 1
    logit = skill * (NOISE + skill * (label - 0.5)) + np.log(rate / (1 - rate))
    return frame(id=range(ROWS), label=label, score=1 / (1 + np.exp(-logit)), segment=SEGMENT)


def regressor(error):
    return frame(id=range(ROWS), label=AMOUNT, prediction=AMOUNT + error * NOISE)


def marks(share):
    return frame(id=range(ROWS), score=share > CHANCE)


def halved(table):
    return {"name": "m", "predictions": {"dev": table[::2], "test": table[1::2]}}


# The model that passes, the baseline, the model that is blocked, and a rule that blocks it.
CASES = {
    "prod": (*(halved(classifier(skill)) for skill in (2.5, 2, 1.9)), "optimize"),
    "retrain": (classifier(1.99), classifier(2), classifier(1.7), "roc_auc"),
    "rare-event": (classifier(4, 0.03), classifier(2, 0.03), classifier(2.2, 0.03), "recall"),
    "regression": (regressor(4), regressor(9), regressor(8), "r2"),
    "fairness": (
        classifier(2.5),
        classifier(2),
        classifier(np.where(SEGMENT == 0, 1.5, 3)),
        "recall_gap",
    ),
    "llm": (marks(0.7), marks(0.6), marks(0.55), "optimize"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_ready_policy_passes_and_blocks(run, write, name):
    good, baseline, bad, blocker = CASES[name]
    assert run("init", "--template", name).code == 0
    assert Path("policy.yaml").read_text() == run("policies", name).out
    passed = gatekeeper.check(good, "policy.yaml", baseline)
    assert passed.passed, str(passed)
    blocked = gatekeeper.check(bad, "policy.yaml", baseline)
    assert blocker in [rule.id for rule in blocked.rules if rule.blocks]


@pytest.mark.parametrize("name", CASES)
def test_a_ready_policy_takes_a_tables_own_columns(run, write, name):
    names = {"label": "truth", "score": "my score", "prediction": "y_hat", "segment": "age: band"}
    good, more = CASES[name][0], ["--per=age: band"] if name == "fairness" else []
    more += ["--better=higher"] if name == "llm" else []
    if name == "prod":
        dev, good = good["predictions"].values()
        more = ["--dev", write("dev.csv", dev.rename(names, strict=False))]
    table = write("t.csv", good.rename(names, strict=False))
    assert run("init", table, "--template", name, *more).code == 0
    assert gatekeeper.check("candidate.json", "policy.yaml").passed


def test_the_commented_rules_of_the_llm_policy(run, write):
    write("policy.yaml", run("policies", "llm").out.replace("# - {", "- {"))
    more = {"topic": SEGMENT, "unsafe": CHANCE < 0.02, "critical": CHANCE > 0.9}
    more |= {"cost": CHANCE / 100, "latency_ms": CHANCE * 500}
    good, baseline = (marks(s).with_columns(**more) for s in (0.7, 0.6))
    rules = gatekeeper.check(good, "policy.yaml", baseline).rules
    assert [rule.id for rule in rules if rule.blocks] == ["must_pass", "unsafe"]


def test_the_serving_policy_measures_the_model_itself(run, write):
    run("init", "--template", "serving")
    write("test.csv", frame(id=range(200), x=NOISE[:200], label=(NOISE[:200] > 0) * 1))
    write("serve.py", "def load():\n    return lambda batch: (batch[:, 0] > 0) * 1\n")
    with Path("weights.bin").open("wb") as file:
        file.truncate(101 * 2**20)
    model = {"python": "serve.py:load", "features": ["x"], "files": ["weights.bin"]}
    rules = gatekeeper.check({"name": "m", "model": model}, "policy.yaml", "trivial").rules
    assert [rule.id for rule in rules if rule.status != "pass"] == ["model_size"]


def test_all_are_listed_and_tested(run):
    listed = re.findall(r"^\S+", run("policies").out, re.MULTILINE)
    assert (
        set(listed)
        == {*CASES, "credit", "forecast", "retrieval", "serving"}
        == {p.stem for p in (ROOT / "policies").iterdir()}
    )
    assert run("validate", *templates().values()).out.count("VALID") == len(listed)


def test_an_installed_wheel_has_them(write, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall("site")
    # -S leaves out the .pth file that points at the checkout.
    command = [sys.executable, "-S", "-m", "gatekeeper", "policies", "llm"]
    env = {"PYTHONPATH": f"site:{sysconfig.get_path('purelib')}"}
    assert subprocess.check_output(command, env=env) == templates()["llm"].read_bytes()


def test_copying_one_never_overwrites(run, write):
    write("policy.yaml", {"mine": 1})
    assert run("init", "--template", "llm").code == 2
    assert json.loads(Path("policy.yaml").read_text()) == {"mine": 1}
