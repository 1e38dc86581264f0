"""The verdict lists what a child policy weakened, and nothing that it tightened."""

import pytest

import gatekeeper
from gatekeeper.policy.load import load_policy
from gatekeeper.report.formats import render
from tests.helpers import frame

FLOOR = {"id": "floor", "metric": "recall", "min": 0.8, "per": "region", "min_rows": 10}
GUARD = {"id": "guard", "metric": "f1", "max_regression": 0.02}
PARENT = {
    "task": "binary",
    "baseline": "trivial",
    "datasets": {"test": "test.csv"},
    "max_test_uses": 5,
    "optimize": {"metric": "f1"},
    "satisfice": [FLOOR, GUARD],
    "distribution": [{"id": "leak", "check": "leakage", "between": ["dev", "test"]}],
}
LEAK = PARENT["distribution"][0]
WAIVER = {
    "rule": "floor",
    "candidate": "m",
    "reason": "r",
    "approved_by": "a",
    "expires": "2999-01-01",
}


@pytest.mark.parametrize(
    ("child", "keys"),
    [
        ({"satisfice": [FLOOR | {"min": 0.7}]}, ["min"]),
        ({"satisfice": [FLOOR | {"min_rows": 50, "min_share": 0.5}]}, ["min_rows", "min_share"]),
        ({"satisfice": [FLOOR | {"severity": "warn"}]}, ["severity"]),
        ({"satisfice": [FLOOR | {"evidence": "unrefuted"}]}, ["evidence"]),
        ({"satisfice": [FLOOR | {"metric": "accuracy", "split": "dev"}]}, ["metric", "split"]),
        ({"satisfice": [GUARD | {"max_regression": 0.03}]}, ["max_regression"]),
        ({"satisfice": [GUARD | {"max_regression": "1%"}]}, ["max_regression"]),
        ({"satisfice": [GUARD | {"evidence": "observed"}]}, ["evidence"]),
        ({"satisfice": [{"id": "optimize", "metric": "f1", "min": 0.1}]}, ["margin"]),
        ({"satisfice": [GUARD | {"id": "leak"}]}, ["kind"]),
        ({"optimize": {"metric": "f1", "max_regression": 0}}, ["margin"]),
        ({"distribution": [LEAK | {"max": 5}]}, ["max"]),
        ({"confidence": 0.8, "max_test_uses": 9}, ["confidence", "max_test_uses"]),
        ({"datasets": {"test": "easy/test.csv"}}, ["datasets.test"]),
        ({"baseline": "weak.csv"}, ["baseline"]),
        ({"waivers": [WAIVER]}, ["waivers"]),
        ({"allow": ["baseline_below_chance"]}, ["allow"]),
        ({"columns": {"weight": "w"}}, ["columns.weight"]),
        ({"confidence": 0.99, "max_test_uses": 2, "columns": {"label": "y"}}, []),
        ({"datasets": {"dev": "dev.csv", "test": "./test.csv"}}, []),
        ({"satisfice": [FLOOR | {"min": "90%", "min_rows": 5, "evidence": "proven"}]}, []),
        ({"satisfice": [GUARD | {"max_regression": 0.01, "min": 0.5}]}, []),
        ({"satisfice": [{"metric": "recall", "min": 0.1}]}, []),
        ({"optimize": {"metric": "f1", "min_improvement": "1%"}}, []),
    ],
)
def test_each_change_that_may_be_laxer_is_listed(write, child, keys):
    write("parent.json", PARENT)
    write("child.json", {"extends": "parent.json"} | child)
    assert [each.key for each in load_policy("child.json").weakened] == keys
    assert [each.key for each in load_policy({"extends": "child.json"}).weakened] == keys


def test_the_verdict_and_every_report_show_it(write):
    rule = {"id": "floor", "metric": "accuracy"}
    write("parent.json", {"task": "binary", "satisfice": [rule | {"min": 0.9}]})
    child = {"extends": "parent.json", "satisfice": [rule | {"min": 0.1}]}
    verdict = gatekeeper.check(frame(label=[0, 1, 1], prediction=[0, 1, 0]), child)
    assert [dict(each) for each in verdict.weakened] == [
        {"parent": "parent.json", "rule": "floor", "key": "min", "was": "0.9", "now": "0.1"}
    ]
    for name in ("text", "markdown", "junit", "github", "html"):
        assert "weakened from" in render(verdict, name)
    assert "weakened from" in verdict._repr_html_()
