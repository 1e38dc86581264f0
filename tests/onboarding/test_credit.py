"""The ready policy for credit, and its worked example."""

import re

import numpy as np
import pytest

import gatekeeper
from tests import manual
from tests.helpers import frame

ROWS = 8000
rng = np.random.default_rng(0)
AGE, AMOUNT = rng.integers(18, 80, ROWS), rng.integers(100, 3000, ROWS)
RISK, NOISE = rng.normal(-1.5, 2.5, ROWS), rng.normal(size=ROWS)
LABEL = (rng.logistic(size=ROWS) < RISK) * 1


def model(logit):
    score = 1 / (1 + np.exp(-logit))
    table = frame(id=range(ROWS), label=LABEL, age=AGE, amount=AMOUNT, score=score)
    return {"name": "m", "predictions": {"dev": table[::2], "test": table[1::2]}}


def test_the_ready_policy_passes_a_fair_model_and_blocks_an_unfair_one(run, write):
    assert run("init", "--template", "credit").code == 0
    baseline = model(RISK + 0.4 * NOISE)
    passed = gatekeeper.check(model(RISK + 0.2 * NOISE), "policy.yaml", baseline)
    assert passed.passed, str(passed)
    blocked = gatekeeper.check(model(RISK + 2 * (AGE < 25)), "policy.yaml", baseline)
    [ratio] = [rule for rule in blocked.rules if rule.id == "four_fifths"]
    assert [each.name for each in ratio.details if each.status == "fail"] == ["under 25"]


@pytest.mark.services
def test_the_worked_example_ends_as_its_page_says(write):
    printed = manual.follow("credit.md")
    assert re.findall(r"Blocked by (\w+)", printed) == [
        "four_fifths",
        *("optimize", "negative_flip_rate", "monotonic_income", "invariant_marital"),
    ]
    assert "a ratio of 0.788" in " ".join(printed.split())
