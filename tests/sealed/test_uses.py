"""No figure leaves a sealed run unless the ledger has counted it."""

import numpy as np
import polars as pl

from gatekeeper.governance.tries import SERVED_TEST_USES
from tests.sealed.rows import dataset, scored

LOSS = {"metric": "log_loss", "max": 5}
TEST, DEV = dataset(), dataset(seed=3, first=1000)


def positions(verdict):
    return {use.split: use.position for use in verdict.test_uses}


def test_past_the_limit_only_the_limit_is_told(vault):
    kept = vault(
        {"satisfice": [LOSS, {"metric": "reported.hours", "max": 1}], "max_test_uses": 1}, TEST
    )
    assert kept.check(scored(TEST), metrics={"hours": 0}).passed
    verdict = kept.check(scored(TEST, seed=2), metrics={"hours": 0})
    assert [(rule.id, rule.status) for rule in verdict.rules] == [("max_test_uses", "fail")]
    assert kept.check(scored(TEST), metrics={"hours": 0}).passed


def test_the_default_limit_is_finite_and_unseen_until_it_is_passed(vault, monkeypatch):
    assert vault([LOSS], TEST).seal.policy.settings.max_test_uses == SERVED_TEST_USES
    monkeypatch.setattr("gatekeeper.governance.sealing.seal.SERVED_TEST_USES", 1)
    kept = vault([LOSS], TEST)
    assert [rule.id for rule in kept.check(scored(TEST)).rules] == ["log_loss"]
    assert [rule.id for rule in kept.check(scored(TEST, seed=2)).rules] == ["max_test_uses"]


def test_a_policy_with_nothing_to_count_still_passes(vault):
    assert vault([{"metric": "reported.hours", "max": 1}]).check({}, metrics={"hours": 0}).passed


def test_the_same_answers_count_once_and_any_change_counts_anew(vault):
    kept, table = vault([LOSS], TEST), scored(TEST)
    assert positions(kept.check(table)) == {"test": 1}
    renamed = table.reverse().rename({"score": "p"})
    assert positions(kept.check(renamed, columns={"score": "p"}, name="other")) == {"test": 1}
    assert positions(kept.check(table.with_columns(pl.col("score") + 1e-12))) == {"test": 2}
    assert positions(kept.check(table, threshold=0.4)) == {"test": 3}


def test_reading_the_same_cells_another_way_counts_anew(vault):
    test = dataset(label=["1", "2", "3"] * 100)
    kept = vault({"task": "multiclass", "satisfice": [{"metric": "accuracy", "min": 0.1}]}, test)
    lists = pl.DataFrame({"id": test["id"], "p": ["[0.5, 0.3, 0.2]"] * 300})
    found = [
        kept.check(lists, columns={"class_scores": "p"}, classes=list(c)) for c in ("123", "321")
    ]
    for spelt in ("1", "01"):
        found.append(kept.check(test.select("id", prediction=pl.Series([spelt] * 9 + ["1"] * 291))))
    assert [positions(verdict)["test"] for verdict in found] == [1, 2, 3, 4]


def test_dev_is_not_free(vault):
    kept = vault([LOSS, LOSS | {"split": "dev"}], TEST, dev=DEV)
    for seed in (1, 2):
        verdict = kept.check({"test": scored(TEST), "dev": scored(DEV, seed)})
        assert positions(verdict) == {"test": seed}
    verdict = kept.check({"test": scored(TEST).head(5), "dev": scored(DEV)})
    assert verdict.verdict == "error" and positions(verdict) == {}


def test_marks_with_no_dataset_are_judged_and_counted(vault):
    kept = vault({"task": "per_example", "satisfice": [{"metric": "mean", "min": 0.4}]})
    verdict = kept.check(pl.DataFrame({"id": np.arange(50), "score": np.arange(50) % 2}))
    assert verdict.passed and positions(verdict) == {"test": 1}
