"""A comparison reads the tool's own marks, and the same kind of mark for both models."""

import json
from pathlib import Path

import polars as pl
import pytest

import gatekeeper
from tests.evaluations.builders import code_of, inspect_log, lm_eval_folder, value_of, verdict_of

pytestmark = pytest.mark.usefixtures("write")
BETTER = {"metric": "mean", "min_improvement": 0, "evidence": "proven"}


def edit(path, change):
    log = json.loads(Path(path).read_text())
    change(log)
    Path(path).write_text(json.dumps(log))
    return path


def reduced_by_max(path, grades):
    def change(log):
        log["eval"]["config"]["epochs_reducer"] = ["max"]
        best = [
            {"sample_id": f"q{at}", "value": "C" if "C" in each else "I"}
            for at, each in enumerate(grades)
        ]
        log["reductions"] = [{"scorer": "match", "reducer": "max", "samples": best}]

    return edit(inspect_log(path, grades), change)


def test_a_reducer_gives_the_tools_value():
    log = reduced_by_max("a.json", ["CII", "III", "ICC", "CCC"])
    assert value_of(log) == 0.75
    assert value_of(log, "pass_at_k", k=1) == 0.5


def test_an_errored_epoch_leaves_a_reduced_mark_unknown():
    log = reduced_by_max("a.json", ["CEI", "III", "ICC", "CCC"])
    assert code_of(value_of, log) == "missing_marks"
    assert value_of(log, policy={"missing": "worst"}) == 0.5


def test_more_epochs_under_max_are_not_an_improvement():
    ours = reduced_by_max("a.json", ["IIC"] * 40)
    for theirs in (reduced_by_max("b.json", ["II"] * 40), inspect_log("c.json", ["IIC"] * 40)):
        assert code_of(verdict_of, ours, BETTER, baseline=theirs) == "different_questions"


def test_two_scorers_are_not_compared_with_each_other():
    def add_lenient_scorer(log):
        for sample in log["samples"]:
            sample["scores"] = {"includes": {"value": "C"}} | sample["scores"]

    grades = ["C", "I"] * 20
    ours = edit(inspect_log("a.json", grades), add_lenient_scorer)
    theirs = inspect_log("b.json", grades)
    assert code_of(verdict_of, ours, BETTER, baseline=theirs) == "different_marks"
    named = verdict_of(ours, BETTER, baseline=theirs, columns={"score": "match"})
    assert named.rules[0].value == named.rules[0].baseline_value == 0.5


def test_a_lower_threshold_is_not_an_improvement():
    def write(path, threshold):
        passed = threshold <= 0.6
        metric = {"name": "Faith", "score": 0.6, "threshold": threshold, "success": passed}
        cases = [{"input": f"q{n}", "success": passed, "metricsData": [metric]} for n in range(40)]
        Path(path).write_text(json.dumps({"testCases": cases}))
        return path

    ours, theirs = write("a.json", 0.5), write("b.json", 0.7)
    assert code_of(verdict_of, ours, BETTER, baseline=theirs) == "different_questions"
    scores = verdict_of(ours, BETTER | {"options": {"column": "Faith"}}, baseline=theirs)
    assert scores.rules[0].value == pytest.approx(scores.rules[0].baseline_value)


def test_a_limit_on_perplexity_is_not_met_by_its_logarithm():
    run = lm_eval_folder("run", {("last", "none"): [{"perplexity": -5.0 - n} for n in range(9)]})
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        verdict_of(run, {"metric": "mean", "max": 25})
    assert caught.value.faults[0].code == "limit_out_of_range"
    assert verdict_of(run, {"metric": "mean", "min": -25}).passed
    assert not verdict_of(run, {"metric": "perplexity", "max": 25}).passed


def write_attempts(path, right, attempts, ids=True):
    """Of each question's attempts, the first `right` are right in even questions."""
    rows = [
        {"q": f"q{q}", "epoch": n, "score": int(n < right and q % 2 == 0), "critical": q == 0}
        | {"level": q % 2, "answer": f"try {n}", "cost": n}
        | ({"id": f"{q}-{n}"} if ids else {})
        for q in range(60)
        for n in range(attempts)
    ]
    pl.DataFrame(rows).write_csv(path)
    return path


@pytest.mark.parametrize("ids", [True, False])
def test_plain_tables_may_have_different_numbers_of_attempts(ids):
    ours, theirs = write_attempts("a.csv", 5, 5, ids), write_attempts("b.csv", 1, 3, ids)
    rules = [
        BETTER | {"id": "mean"},
        BETTER | {"metric": "pass_at_k", "options": {"k": 2}},
        {"id": "must", "metric": "mean", "min": 1, "where": "critical"},
        {"id": "levels", "metric": "mean", "min": 0, "per": "level"},
        {"id": "cost", "metric": "mean", "options": {"column": "cost"}, "max": 2},
    ]
    verdict = verdict_of(ours, *rules, baseline=theirs, columns={"group": "q"})
    assert verdict.passed
    found = [(each.value, each.baseline_value) for each in verdict.rules[:2]]
    assert found == [pytest.approx((1 / 2, 1 / 6)), pytest.approx((1 / 2, 1 / 3))]


def test_a_plain_table_may_not_leave_out_some_attempts():
    ours, theirs = write_attempts("a.csv", 1, 3), write_attempts("b.csv", 1, 3)
    pl.read_csv(ours).filter((pl.col("epoch") == 0) | (pl.col("level") == 1)).write_csv(ours)
    policy = {"baseline": theirs, "columns": {"group": "q"}}
    assert code_of(verdict_of, ours, BETTER, **policy) == "invalid_table"


def test_an_errored_sample_is_no_success_in_a_cost_per_success():
    log = inspect_log("a.json", ["C", "C", "I", "E"])
    options = {"column": "total_time", "denominator": "match", "bounds": [0, 10]}
    rule = {"metric": "ratio", "options": options, "max": 9}
    assert verdict_of(log, rule, missing="worst").rules[0].value == (1 + 2 + 3 + 10) / 2


def test_init_takes_a_log_that_has_the_manifests_usual_name(cli):
    inspect_log("candidate.json", ["C", "I"] * 10)
    assert cli("init", "candidate.json").returncode == 0
    assert gatekeeper.check("manifest.json", "policy.yaml").passed
