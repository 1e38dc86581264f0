"""Nothing in a verdict may move with the labels of a slice that is too small to hide them."""

import itertools

import numpy as np
import polars as pl
import pytest

from tests.sealed.rows import REGIONS, dataset, details, relabelled, scored

WITH_ISLAND = {**REGIONS, "island": 2}
RULES = [
    {"metric": "recall", "min": 0.5},
    {"metric": "recall", "min": 0.5, "min_rows": 1},
    {"metric": "precision", "min": 0.5, "min_rows": 5},
    {"metric": "accuracy", "min": 0.6, "min_share": 0.7, "evidence": "proven"},
    {"metric": "accuracy", "max_gap": 0.3},
    {"metric": "accuracy", "max_gap": 0.3, "reference": "island"},
    {"metric": "roc_auc", "min": 0.6, "evidence": "unrefuted", "min_rows": 3},
    {"metric": "log_loss", "max_regression": "5%"},
    {"metric": "calibration_error", "max": 0.5},
    {"metric": "f1", "min_improvement": 0.01},
    {"metric": "recall", "min": 0.5, "per": ["region", "class"]},
    {"metric": "accuracy", "min": 0.5, "split": ["dev", "test"]},
    {"metric": "recall", "min": 0.5, "average_over": ["dev", "test"], "min_rows": 3},
]


def test_no_labelling_of_a_tiny_slice_changes_a_verdict(vault, tmp_path):
    test, dev = dataset(WITH_ISLAND), dataset(WITH_ISLAND, seed=5, first=1000)
    predictions = {"test": scored(test), "dev": scored(dev)}
    scored(test, seed=2, skill=1).write_csv(tmp_path / "old.csv")
    rules = [{"per": "region", **rule} for rule in RULES]
    policy = {"satisfice": rules, "baseline": str(tmp_path / "old.csv")}
    sealed, local = set(), set()
    for labels in itertools.product([0, 1], repeat=2):
        kept = vault(policy, relabelled(test, [300, 301], labels), dev=dev)
        verdict = kept.check(predictions)
        assert verdict.verdict == "fail"
        sealed.add(kept.told(verdict))
        local.add(kept.told(kept.locally(predictions)))
    assert (len(sealed), len(local)) == (1, 4)


@pytest.mark.parametrize(
    "task, metric", [("ranking", "ndcg"), ("regression", "r2"), ("binary", "log_loss")]
)
@pytest.mark.parametrize("size", [4, 60])
def test_a_withheld_slice_has_no_say_in_the_others_figures(vault, task, metric, size):
    test = dataset(
        {"island": size, **REGIONS}, query=np.r_[np.arange(size) // 4, 100 + np.arange(300) // 10]
    )
    predictions, told = scored(test).with_columns(prediction="score"), set()
    policy = {
        "task": task,
        "columns": {"group": "query"} if task == "ranking" else {},
        "satisfice": [{"metric": metric, "max_regression": 0.01, "per": "region"}],
    }
    for label in (0, 1):
        kept = vault(policy, relabelled(test, range(size), [label] * size))
        verdict = kept.check(predictions.drop("prediction" if task == "binary" else []), "trivial")
        assert details(verdict.rules[0])["north"].difference is not None
        told.add(kept.told(verdict))
    assert len(told) == 1


def test_a_tiny_slice_fails_closed_unless_min_rows_exempts_it(vault):
    test = dataset({**REGIONS, "island": 9})
    rules = [{"metric": "accuracy", "min": 0.1, "per": "region", "min_rows": n} for n in (9, 10)]
    blocked, exempt = vault(rules, test).check(scored(test)).rules
    assert (blocked.status, exempt.status) == ("inconclusive", "pass")
    assert "under 10 rows" in blocked.message and "min_rows" in blocked.advice
    assert details(exempt)["island"].status == "waived"
    assert details(exempt)["island"].value is None


def test_the_total_less_the_other_slices_does_not_give_the_tiny_one(vault):
    test = dataset(WITH_ISLAND)
    kept = vault([{"metric": "accuracy", "min": 0.5, "per": "region", "min_rows": 10}], test)
    ours, local = (details(check(scored(test)).rules[0]) for check in (kept.check, kept.locally))
    assert (ours["west"].status, ours["west"].value, ours["west"].interval) == ("pass", None, None)
    assert ours["north"] == local["north"] and ours["south"] == local["south"]


@pytest.mark.parametrize("more", [{"max_gap": 0.001}, {"max": 0.001}, {"max_regression": "1%"}])
def test_no_wording_gives_back_the_slice_that_covers(vault, tmp_path, more):
    test = dataset({"north": 200, "west": 100, "island": 2})
    predictions = scored(test)
    scored(test, seed=2, skill=4).write_csv(tmp_path / "old.csv")
    rule = {"metric": "brier", "per": "region", "min_rows": 10} | more
    policy = {"satisfice": [rule], "baseline": str(tmp_path / "old.csv")}
    told = set()
    for rows in (range(200, 260), range(200, 261)):
        changed = relabelled(test, rows, [1 - test["label"][row] for row in rows])
        kept = vault(policy, changed)
        told.add(kept.told(kept.check(predictions)))
    assert len(told) == 1


def test_with_subtotals_every_slice_of_the_finer_rule_is_veiled(vault):
    test = dataset(city=["a"] * 118 + ["hamlet"] * 2 + ["b"] * 100 + ["c"] * 40 + ["d"] * 40)
    rules = [{"metric": "accuracy", "min": 0.5, "per": per} for per in ("region", "city")]
    regions, cities = vault(rules, test).check(scored(test)).rules
    assert all(detail.value is not None for detail in regions.details)
    assert all(detail.value is None for detail in cities.details)


def test_a_slice_of_one_label_does_not_say_which(vault):
    test = dataset({**REGIONS, "island": 30})
    predictions, told = scored(test), set()
    rules = [{"metric": metric, "min": 0.1, "per": "region"} for metric in ("accuracy", "recall")]
    for labels in ([0] * 30, [1] * 30, [0] * 29 + [1]):
        kept = vault(rules, relabelled(test, range(300, 330), labels))
        told.add(kept.told(kept.check(predictions)))
    assert len(told) == 1 and "all have one label" in told.pop()


def test_an_exempt_slice_does_not_say_that_it_has_no_positives(vault):
    test = relabelled(dataset({**REGIONS, "island": 30}), range(300, 330), [0] * 30)
    rule = {"metric": "recall", "min": 0.1, "per": "region", "min_rows": 5}
    verdict = vault([rule], test).check(scored(test))
    assert verdict.passed
    assert details(verdict.rules[0])["island"].message.startswith("exempt: too few rows")


@pytest.mark.parametrize("island", [[50] + [1] * 19, [1] * 6 + [0] * 14])
def test_weights_can_make_a_slice_tiny(vault, island):
    test = dataset({**REGIONS, "island": 20}, w=[1] * 300 + island)
    rule = {"metric": "accuracy", "min": 0.1, "per": "region"}
    policy = {"columns": {"weight": "w"}, "satisfice": [rule]}
    found = details(vault(policy, test).check(scored(test)).rules[0])
    assert (found["island"].status, found["island"].value) == ("inconclusive", None)


def test_two_patients_are_two_labels_however_many_rows_they_have(vault):
    patient = np.arange(320) // 10
    test = dataset({**REGIONS, "island": 20}, patient=patient, label=patient % 2)
    rule = {"metric": "accuracy", "min": 0.1, "per": "region"}
    policy = {"columns": {"group": "patient"}, "satisfice": [rule]}
    found = details(vault(policy, test).check(scored(test)).rules[0])
    assert found["island"].value is None and found["north"].value is not None


@pytest.mark.parametrize("per", ["class", "label"])
def test_a_rare_class_is_neither_judged_nor_named(vault, per):
    test = dataset(label=["cat"] * 150 + ["dog"] * 149 + ["okapi"])
    predictions = pl.DataFrame({"id": test["id"], "prediction": ["cat"] * 140 + ["dog"] * 160})
    rule = {"metric": "accuracy" if per == "label" else "recall", "min": 0.5, "per": per}
    kept = vault({"task": "multiclass", "satisfice": [rule]}, test)
    verdict = kept.check(predictions)
    assert "okapi" not in verdict.model_dump_json()
    found = details(verdict.rules[0])
    assert found["(rare class 1)"].status == "inconclusive" and found["dog"].value == 1


def test_one_prediction_that_stands_out_does_not_read_its_label(vault):
    test, told = dataset(), set()
    probe = pl.DataFrame({"id": test["id"], "score": [1 - 1e-12] + [0.3] * 299})
    rules = [
        {"metric": "log_loss", "max": 0.1},
        {"metric": "accuracy", "min": 0.9},
        {"metric": "roc_auc", "min": 0.9},
    ]
    for label in (0, 1):
        kept = vault(rules, relabelled(test, [0], [label]))
        verdict = kept.check(probe)
        assert [rule.status for rule in verdict.rules] == ["fail"] * 3
        told.add(kept.told(verdict))
    assert len(told) == 1


def test_no_regression_figure_is_one_rows_error(vault):
    labels = np.random.default_rng(0).normal(100, 10, 300).round(2)
    test, dev = dataset(label=labels), dataset(label=labels[::-1], first=1000)
    near = {
        split: pl.DataFrame({"id": table["id"], "prediction": table["label"] + table["x"]})
        for split, table in (("test", test), ("dev", dev))
    }
    metrics = ("max_error", "median_absolute_error", "rmse")
    policy = {
        "task": "regression",
        "satisfice": [{"metric": metric, "max": 20} for metric in metrics],
        "generalization": {"metric": "rmse", "splits": ["dev", "test"], "max_drop": 1},
    }
    kept = vault(policy, test, dev=dev)
    verdict = kept.check(near)
    assert verdict.passed
    assert [rule.value is None for rule in verdict.rules] == [True, True, False, False]
    outlandish = near["dev"].with_columns(near["dev"]["prediction"].clone().scatter(7, 1e9))
    told = set()
    for label in (90.0, 110.0):
        kept = vault(policy, test, dev=relabelled(dev, [7], [label]))
        told.add(kept.told(kept.check(near | {"dev": outlandish})))
    assert len(told) == 1
