"""A champion is compared on today's rows, and is not replaced under a laxer policy."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import gatekeeper
from gatekeeper.engine.judging import prepare
from gatekeeper.governance import promotion
from gatekeeper.governance.rescore import rescore
from gatekeeper.governance.rollback import roll_back
from gatekeeper.governance.session import Session
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.policy.load import load_policy
from tests.ledger.builders import champion, model, opened, problems

LEDGER = "ledger.db"


def week(seed):
    rng = np.random.default_rng(seed)
    ids = [f"c{at}" for at in range(400)]
    return pl.DataFrame({"id": ids, "x": rng.normal(size=400), "label": rng.integers(0, 2, 400)})


def scored(version, rows, skill, keep=("id",)):
    noise = np.random.default_rng(version).normal(size=rows.height)
    table = rows.select(*keep, score=pl.col("label") * skill + noise)
    return {"name": "churn", "version": version, "predictions": table}


def policy(rows):
    plain = {"task": "binary", "baseline": "ledger", "optimize": {"metric": "roc_auc"}}
    return plain if rows is None else plain | {"datasets": {"test": rows}}


def promote(candidate, rules, baseline=None):
    return gatekeeper.promote(candidate, rules, baseline, ledger=LEDGER)


def rescored(manifest, rules):
    return rescore(Session(prepare(manifest, load_policy(rules), ledger=LEDGER)))


def code(action, *arguments):
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        action(*arguments)
    return caught.value.faults[0].code


@pytest.mark.parametrize("owned", [True, False])
def test_new_rows_need_a_rescore(owned):
    old, new, keep = week(1), week(2), ("id",) if owned else ("id", "label")
    before, after = (policy(rows if owned else None) for rows in (old, new))
    promote(scored(1, old, 2, keep), before, "trivial")
    assert code(promote, scored(2, new, 1, keep), after) == "stale_champion"
    again = scored(1, new, 2, keep)
    rescored(again, after)
    verdict = promote(scored(2, new, 1, keep), after)
    expected = roc_auc_score(new["label"], again["predictions"]["score"])
    assert (verdict.verdict, verdict.rules[0].baseline_value) == ("fail", pytest.approx(expected))
    assert promote(scored(2, old, 1, keep), before).verdict == "fail"
    assert not problems(LEDGER)


def test_changed_features_are_new_rows_but_another_layout_is_not(write):
    rows = week(1)
    promote(scored(1, rows, 2), policy(write("a.csv", rows)), "trivial")
    for changed in (rows.with_columns(x=-pl.col("x")), rows.select("id", "label", z=-pl.col("x"))):
        assert code(promote, scored(2, rows, 1), policy(changed)) == "stale_champion"
    rows.reverse().select("label", "x", "id", extra=1).write_parquet("b.parquet")
    assert promote(scored(2, rows, 1), policy("b.parquet")).verdict == "fail"


def test_naming_the_champions_own_files_does_not_make_them_fresh():
    first = scored(1, week(1), 2)
    promote(first, policy(week(1)), "trivial")
    assert code(promote, scored(2, week(2), 1), policy(week(2)), first) == "stale_champion"


def test_a_promotion_that_recorded_no_columns_stands_only_on_the_same_file(write, monkeypatch):
    rows = week(1)
    with monkeypatch.context() as older:
        older.setattr(promotion, "describe_rows", lambda run, model: {})
        promote(scored(1, rows, 2), policy(write("a.csv", rows)), "trivial")
    assert promote(scored(2, rows, 1), policy("a.csv")).verdict == "fail"
    changed = policy(write("a.csv", rows.with_columns(x=-pl.col("x"))))
    assert code(promote, scored(2, rows, 1), changed) == "stale_champion"
    assert code(rescored, scored(1, rows, 2), policy(week(2))) == "stale_champion"
    rescored(scored(1, rows, 2), changed)
    assert promote(scored(2, rows, 1), changed).verdict == "fail"


def test_a_rescore_belongs_to_its_champion_through_a_rollback():
    promote(scored(1, week(1), 1), policy(week(1)), "trivial")
    rescored(scored(1, week(2), 1), policy(week(2)))
    first = promote(scored(2, week(2), 3), policy(week(2))).rules[0]
    assert promote(scored(3, week(2), 1), policy(week(2))).rules[0].baseline_value == first.value
    roll_back(opened(LEDGER), "churn", "complaints", Provenance("operator"))
    last = promote(scored(3, week(2), 1), policy(week(2))).rules[0]
    assert last.baseline_value == first.baseline_value


def test_only_the_champions_new_predictions_are_recorded():
    first, new = scored(1, week(1), 2), policy(week(2))
    promote(first, policy(week(1)), "trivial")
    good = scored(1, week(2), 2)
    assert code(rescored, good | {"name": "other"}, new) == "no_champion"
    assert code(rescored, good | {"version": 2}, new) == "not_the_champion"
    assert code(rescored, good | {"threshold": 0.9}, new) == "not_the_champion"
    assert code(rescored, first, new) == "stale_champion"
    assert code(rescored, scored(1, week(1), 0), policy(week(1))) == "nothing_to_rescore"
    assert code(rescored, scored(1, week(2).head(300), 2), new)
    assert code(promote, scored(2, week(2), 1), new) == "stale_champion"


def test_the_command_records_what_history_shows(write, cli):
    promote(scored(1, week(1), 2), policy(week(1)), "trivial")
    table = write("new.csv", scored(1, week(2), 2)["predictions"])
    write("m.json", {"name": "churn", "version": 1, "predictions": str(table)})
    write("p.json", policy(str(write("week.csv", week(2)))))
    done = cli("rescore", "m.json", "--policy", "p.json", "--ledger", LEDGER, "--format", "json")
    assert json.loads(done.stdout)["rescores"] == 2
    assert "of promotion 2 on test" in cli("history", "churn", "--ledger", LEDGER).stdout


def test_a_laxer_policy_cannot_replace_a_champion(write):
    def rules(*satisfice):
        return {"task": "binary", "satisfice": list(satisfice)}

    floor = {"metric": "accuracy", "min": 0.5}
    retrain = {"metric": "accuracy", "max_regression": 0.1}
    promote(model(1, 20), write("p.json", rules(floor, retrain)), "trivial")
    assert code(promote, model(2, 80), rules(floor)) == "laxer_policy"
    assert code(promote, model(2, 80), write("p.json", rules(floor))) == "laxer_policy"
    loose = rules(floor, retrain | {"max_regression": 0.5})
    assert code(promote, model(2, 80), write("loose.json", loose)) == "laxer_policy"
    assert promote(model(2, 21), write("next-week.json", rules(floor, retrain))).passed
    assert promote(model(3, 22), write("next-week.json", loose)).passed
    assert champion(LEDGER) == "3"


def test_a_policy_that_never_reads_the_candidate_cannot_promote_it():
    rules = {
        "task": "binary",
        "datasets": {"dev": week(1), "test": week(1)},
        "distribution": [{"check": "stratification", "between": ["dev", "test"]}],
    }
    assert code(promote, model(1, 0), rules) == "nothing_checked"
    assert code(gatekeeper.check, {"name": "m", "predictions": "no.csv"}, rules) == "missing_file"


@pytest.mark.parametrize(
    "rules",
    [
        {"optimize": {"metric": "model_size"}},
        {"satisfice": [{"metric": "accuracy", "max_regression": 0, "evidence": "unrefuted"}]},
    ],
)
def test_smaller_or_not_shown_worse_is_not_better(rules, write):
    strict = {"task": "binary", "optimize": {"metric": "accuracy"}}
    promote(model(1, 20), write("p.json", strict), "trivial")
    assert code(promote, model(2, 80), {"task": "binary"} | rules) == "laxer_policy"


@pytest.mark.parametrize("columns", [("id", "label"), ("id", "label", "x")])
def test_old_predictions_are_no_rescore_however_they_are_saved(columns):
    first, new = scored(1, week(1), 2), policy(week(2).select(columns))
    promote(first, policy(week(1).select(columns)), "trivial")
    saved_again = first["predictions"].reverse().with_columns(exported=pl.lit("today"))
    assert code(rescored, first, new) == "stale_champion"
    assert code(rescored, first | {"predictions": saved_again}, new) == "stale_champion"


@pytest.mark.parametrize("columns", [("id", "label"), ("id", "label", "x")])
def test_old_predictions_stand_for_corrected_labels(columns):
    rows = week(1).select(columns)
    first = scored(1, rows, 2)
    promote(first, policy(rows), "trivial")
    fixed = rows.with_columns(label=pl.col("label") ^ (pl.col("id") == "c1").cast(int))
    if "x" not in columns:
        first["predictions"] = first["predictions"].with_columns(fixed["label"])
    rescored(first, policy(fixed))
    assert promote(scored(2, rows, 1), policy(fixed)).verdict == "fail"
