"""Who is eligible, who leads, and what it takes to win."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import gatekeeper
from gatekeeper import select
from gatekeeper.inputs import sources
from tests.selection.builders import on_folds, on_rows, refused, right_on

ACCURACY = {"task": "binary", "optimize": {"metric": "accuracy"}}
FOLDS = {"task": "binary", "optimize": {"metric": "accuracy", "split": "folds"}}
FLOORED = FOLDS | {"satisfice": [{"metric": "accuracy", "split": "folds", "min": 0.1}]}
OLD = on_rows("old", dev=0.8, test=0.8)
GOOD = on_rows("good", dev=0.9, test=0.91)
FAIR = on_rows("fair", dev=0.85, test=0.95)


def names(selection):
    return [each.name for each in selection.candidates]


def reporting(name, **metrics):
    return {"name": name, "metrics": metrics}


def test_f1_chooses_until_a_runtime_limit_rules_out(cli, write):
    for name, p, r, time in [("A", 0.94, 0.92, "80ms"), ("B", 0.93, 0.95, "1500ms")]:
        write(
            f"{name}.json",
            reporting(name, precision=p, recall=r, f1=2 * p * r / (p + r), runtime=time),
        )
    policy = {"optimize": {"metric": "reported.f1", "min": 0.9}}
    command = ["select", "A.json", "B.json", "--policy", "policy.json", "--report", "out.json"]
    write("policy.json", policy)
    assert cli(*command).returncode == 0
    found = json.loads(Path("out.json").read_text())
    assert found["winner"] == "B"
    assert [(c["name"], round(c["value"], 3)) for c in found["candidates"]] == [
        ("B", 0.94),
        ("A", 0.93),
    ]

    write("policy.json", policy | {"satisfice": [{"metric": "reported.runtime", "max": "100ms"}]})
    assert "Dropped B, by reported.runtime" in cli(*command).stdout
    found = json.loads(Path("out.json").read_text())
    assert (found["winner"], [c["eligible"] for c in found["candidates"]]) == ("A", [True, False])


def test_dev_ranks_and_the_leader_is_checked_as_check_would():
    policy = ACCURACY | {"satisfice": [{"metric": "recall", "max_regression": 0.01}]}
    found = select([FAIR, GOOD], policy, OLD)
    assert (found.winner, names(found)) == ("good", ["good", "fair"])
    assert [each.value for each in found.candidates] == [0.9, 0.85]
    assert found.rules == gatekeeper.check(GOOD, policy, OLD).rules
    assert gatekeeper.Selection.model_validate_json(found.model_dump_json()) == found


def test_there_is_no_second_try():
    found = select([on_rows("lucky", dev=0.99, test=0.8), GOOD], ACCURACY, OLD)
    assert (found.verdict, found.winner, bool(found)) == ("fail", None, False)
    assert "No winner" in str(found)


def test_shared_tables_are_read_once_and_only_the_leaders_test(write, monkeypatch):
    read, real = [], sources.read_table
    monkeypatch.setattr(
        sources, "read_table", lambda at, *rest: read.append(at.path.name) or real(at, *rest)
    )
    models = [
        {
            "name": n,
            "predictions": {s: write(f"{n}.{s}.csv", right_on(share)) for s in ("dev", "test")},
        }
        for n, share in [("old", 0.7), ("a", 0.8), ("b", 0.9), ("c", 0.8)]
    ]
    datasets = {
        split: write(f"{split}.csv", right_on(1).drop("prediction")) for split in ("dev", "test")
    }
    policy = ACCURACY | {"datasets": datasets, "satisfice": [{"metric": "f1", "max_regression": 0}]}
    found = select(models[1:], policy, models[0])
    assert len(read) == len(set(read))
    assert {name for name in read if "test" in name} == {"test.csv", "b.test.csv", "old.test.csv"}
    assert {each.path for each in found.inputs} == set(read)


def test_eligibility_is_observed_on_dev():
    policy = ACCURACY | {"satisfice": [{"metric": "recall", "max": 0.87}]}
    found = select([GOOD, FAIR], policy)
    assert [(c.name, c.eligible) for c in found.candidates] == [("fair", True), ("good", False)]
    assert [miss.rule for miss in found.candidates[1].missed] == ["recall"]
    assert found.winner is None, "the leader misses the limit on test"
    proven = {"metric": "recall", "min": 0.85, "evidence": "proven"}
    assert select([FAIR], ACCURACY | {"satisfice": [proven]}).winner == "fair"
    warning = {"metric": "recall", "min": 0.99, "severity": "warn"}
    assert select([GOOD], ACCURACY | {"satisfice": [warning]}).winner == "good"


def test_none_eligible_leaves_the_test_unread():
    policy = ACCURACY | {"satisfice": [{"metric": "recall", "min": 0.99}]}
    found = select([on_rows("a", dev=0.9), on_rows("b", dev=0.8)], policy)
    assert (found.verdict, found.winner, found.rules) == ("fail", None, [])
    assert "None is eligible" in str(found)


def test_an_undefined_value_is_not_eligible():
    silent = right_on(1).with_columns(prediction=0)
    mute = {"name": "a", "predictions": {"dev": silent, "test": silent}}
    found = select([mute, GOOD], {"task": "binary", "optimize": {"metric": "precision"}})
    assert [(c.name, c.eligible, c.value) for c in found.candidates][1] == ("a", False, None)
    leader = {"name": "a", "predictions": {"dev": right_on(1), "test": silent}}
    assert not select([leader], {"task": "binary", "optimize": {"metric": "precision"}})


@given(st.permutations(range(3)))
def test_ties_break_by_name_whatever_the_order_or_the_rounding(order):
    models = [
        on_folds("c", [0.1, 0.2, 0.3]),
        on_folds("a", [0.3, 0.2, 0.1]),
        on_folds("b", [0.2] * 3),
    ]
    assert names(select([models[i] for i in order], FLOORED)) == ["a", "b", "c"]


def test_lower_is_better_and_a_named_goal_is_inherited(write):
    write("parent.json", {"task": "binary", "optimize": {"metric": "zero_one_loss", "id": "goal"}})
    assert names(select([FAIR, GOOD], {"extends": "parent.json"})) == ["good", "fair"]


def test_a_goal_per_slice_ranks_by_the_worst():
    def model(name, share):
        table = right_on(share).with_columns(half=pl.col("id") // 500)
        return {"name": name, "predictions": {"dev": table, "test": table.clone()}}

    policy = {"task": "binary", "optimize": {"metric": "accuracy", "per": "half"}}
    assert [c.value for c in select([model("a", 0.8), model("b", 0.9)], policy).candidates] == [
        0.8,
        0.6,
    ]


def test_ties_with_the_leader():
    models = [GOOD, FAIR, on_rows("near", dev=0.898), on_rows("twin", dev=0.9)]
    found = select(models, ACCURACY).candidates
    assert {c.name: c.tied_with_leader for c in found} == {
        "good": True,
        "twin": True,
        "near": True,
        "fair": False,
    }
    assert found[-1].lead.holm_p_value == pytest.approx(3 * found[-1].lead.p_value)


def test_the_pareto_front_and_the_parameters_that_differ():
    points = {"a": (0.9, 5), "b": (0.8, 2), "c": (0.7, 3), "d": (0.99, 50)}
    models = [
        reporting(name, f1=f1, hours=hours) | {"params": {"depth": hours, "booster": "<b>\x1b"}}
        for name, (f1, hours) in points.items()
    ]
    policy = {
        "optimize": {"metric": "reported.f1"},
        "satisfice": [{"metric": "reported.hours", "max": 9}],
    }
    found = select(models, policy)
    assert [c.name for c in found.candidates if c.pareto] == ["a", "b"]
    assert "depth" in str(found)
    assert "booster" not in str(found)
    models[0]["params"]["booster"] = "x" * 200
    found = select(models, policy)
    assert "<b>\\x1b" in str(found)
    assert max(map(len, str(found).splitlines())) <= 80
    assert "&lt;b&gt;\\x1b" in found._repr_html_()


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1, max_size=12))
def test_the_pareto_front_is_those_that_nobody_beats(points):
    models = [reporting(f"m{n:02}", f1=a / 4, b=b, c=c) for n, (a, b, c) in enumerate(points)]
    limits = [{"metric": f"reported.{name}", "min": 0} for name in "bc"]
    found = select(models, {"optimize": {"metric": "reported.f1"}, "satisfice": limits})
    beaten = [any(q != p and min(np.subtract(q, p)) >= 0 for q in points) for p in points]
    assert [not c.pareto for c in sorted(found.candidates, key=lambda c: c.name)] == beaten


def test_a_rule_that_cannot_be_screened_still_binds_the_leader():
    scores = [0.9, 0.8, 0.85]
    leader = on_folds("a", scores, predictions={"test": right_on(0.7)})
    found = select([leader], FOLDS | {"satisfice": [{"metric": "recall", "min": 0.8}]})
    assert (found.candidates[0].eligible, found.winner) == (True, None)
    policy = ACCURACY | {"satisfice": [{"metric": "recall", "min_improvement": 0.3}]}
    found = select([GOOD], policy, right_on(0.8))
    assert (found.candidates[0].eligible, found.winner) == (True, None)
    policy = ACCURACY | {"satisfice": [{"metric": "recall", "min": 0.8, "split": "abroad"}]}
    assert not select([on_rows("a", dev=0.9, test=0.9, abroad=0.5)], policy)


def test_a_leader_on_folds_is_confirmed_on_test():
    leader = on_folds("a", [0.9, 0.92, 0.91], predictions={"test": right_on(0.7)})
    old = on_folds("old", [0.5, 0.51, 0.52], predictions={"test": right_on(0.8)})
    found = select([leader], FOLDS, old)
    assert {r.id: r.status for r in found.rules} == {"optimize": "pass", "optimize.test": "fail"}
    policy = FOLDS | {"datasets": {"test": right_on(1)}}
    assert "no predictions for 'test'" in refused(
        select, [leader | {"predictions": {}}], policy, old
    )


def test_the_best_of_many_on_the_same_folds_needs_more_evidence():
    old = on_folds("old", [0.8] * 5)
    leader = on_folds("a", [0.82, 0.83, 0.84, 0.82, 0.84])
    rest = [on_folds(f"b{i}", [0.8, 0.79, 0.81, 0.8, 0.8]) for i in range(19)]
    assert select([leader], FOLDS, old).winner == "a"
    found = select([leader, *rest], FOLDS, old)
    assert [(r.id, r.status) for r in found.rules] == [
        ("optimize", "pass"),
        ("optimize.best_of_20", "inconclusive"),
    ]
    assert found.winner is None


def test_large_candidates_get_the_same_values_on_threads():
    rng, models, expected = np.random.default_rng(0), [], {}
    label = rng.integers(0, 2, 40_000)
    for name in "abcde":
        table = pl.DataFrame({"label": label, "score": label + rng.normal(size=len(label))})
        models.append({"name": name, "predictions": {"dev": table, "test": table.clone()}})
        expected[name] = roc_auc_score(label, table["score"])
    leader, *rest = select(models, {"task": "binary", "optimize": {"metric": "roc_auc"}}).candidates
    assert {c.name: c.value for c in (leader, *rest)} == pytest.approx(expected)
    assert [c.lead.difference for c in rest] == pytest.approx(
        [leader.value - c.value for c in rest]
    )


OTHER_LABELS = {"name": "b", "predictions": {"dev": right_on(0.5).with_columns(label="prediction")}}


@pytest.mark.parametrize(
    ("candidates", "policy", "said"),
    [
        ([GOOD, on_rows("b", test=1)], ACCURACY, "never used to choose"),
        ([GOOD, GOOD], ACCURACY, "is also that of"),
        ([], ACCURACY, "no candidates"),
        ("a.json", ACCURACY, "must be a list"),
        ([GOOD], {"task": "binary", "satisfice": [{"metric": "f1", "min": 0.5}]}, "no 'optimize'"),
        (
            [GOOD],
            ACCURACY | {"optimize": {"metric": "f1", "min_improvement": 0.01}},
            "there is none",
        ),
        ([GOOD, OTHER_LABELS], ACCURACY, "same labels"),
        ([GOOD, {"name": "b", "predictions": {"dev": right_on(1, 10)}}], ACCURACY, "same ids"),
        ([on_rows("a", dev=0.9)], ACCURACY, "no predictions for the split 'test'"),
        ([on_folds("a", [0.9] * 3), on_folds("b", [0.8] * 4)], FOLDS, "do not match"),
        (
            [reporting("a", f1=0.9), reporting("b", f1=np.nan)],
            {"optimize": {"metric": "reported.f1"}},
            "must be a number",
        ),
    ],
)
def test_what_cannot_be_judged_is_an_error(candidates, policy, said):
    assert said in refused(select, candidates, policy)


@pytest.mark.parametrize("more", [["absent.json"], ["--wrong"], ["--report", "a.json"]])
def test_an_error_has_the_same_keys_and_replaces_the_report(run, write, more):
    write("a.json", reporting("a", f1=0.9))
    write("policy.yaml", "optimize: {metric: reported.f1}")
    write("out.json", {"verdict": "pass", "winner": "a"})
    done = run(
        "select",
        "a.json",
        "--policy",
        "policy.yaml",
        "--format",
        "json",
        "--report",
        "out.json",
        *more,
    )
    found = json.loads(done.out)
    assert (done.code, found["verdict"], found["winner"], found["candidates"]) == (
        2,
        "error",
        None,
        [],
    )
    assert json.loads(Path("out.json").read_text()) == found
    assert json.loads(Path("a.json").read_text())["name"] == "a"


def test_a_verdict_that_turns_into_an_error_loses_its_winner():
    assert select([GOOD], ACCURACY).model_copy(update={"verdict": "error"}).winner is None


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        (["--help"], {"numpy", "pydantic"}),
        (
            ["select", "a.json", "b.json", "--policy", "p.json"],
            {"scipy.stats", "pandas", "sklearn"},
        ),
    ],
)
def test_heavy_libraries_stay_unloaded(write, arguments, heavy):
    write("p.json", FLOORED)
    for name, scores in {"a": [0.9, 0.7], "b": [0.8, 0.75]}.items():
        write(
            f"{name}.json",
            {"name": name, "folds": write(f"{name}.csv", on_folds(name, scores)["folds"])},
        )
    command = [sys.executable, "-X", "importtime", "-m", "gatekeeper", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in loaded
    assert not loaded & heavy


def test_candidates_can_come_from_a_one_file_plugins_store(write):
    plugin = """
        from gatekeeper.api import Fetched, Store, hookimpl

        def fetch(uri):
            return Fetched(uri, {"name": uri[-1], "metrics": {"f1": int(uri[-1]) / 10}})

        @hookimpl
        def gatekeeper_stores():
            return [Store("shelf", fetch)]
    """
    policy = {"optimize": {"metric": "reported.f1", "min": 0.5}}
    found = select(["shelf:/7", "shelf:/8"], policy, plugins=[write("shelf.py", plugin)])
    assert found.winner == "8"
