"""The gate guesses no direction or scale, and a candidate chooses no exemption."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import ndcg_score

import gatekeeper
from tests.helpers import frame, judged

RNG = np.random.default_rng(0)


def code_of(*args, **kwargs):
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        judged(*args, **kwargs)
    return caught.value.faults[0].code


@pytest.mark.parametrize("split", ["test", "folds"])
def test_a_margin_on_a_named_column_needs_its_direction(split):
    rule = {"metric": "mean", "options": {"column": "cost"}, "max_regression": 1, "split": split}
    table = frame(id=[1, 2], cost=[1.0, 2.0])
    assert code_of(table, rule, "per_example", baseline=table) == "direction_unknown"


def test_a_named_column_takes_limits_alone_and_margins_with_a_direction():
    cheap = frame(id=range(200), cost=RNG.uniform(10, 20, 200))
    dear, rule = (
        cheap.with_columns(pl.col("cost") * 3),
        {"metric": "mean", "options": {"column": "cost"}},
    )
    assert judged(cheap, rule | {"max": 20}, "per_example").status == "pass"
    rule = {"metric": "mean", "options": {"column": "cost", "better": "lower"}}
    assert judged(dear, rule | {"max_regression": "10%"}, "per_example", cheap).status == "fail"


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [("rmse", -9.5, -4.2), ("f1", 94, 93), ("f1", 0.5, -0.9), ("log_loss", -1, 0), ("r2", 3, 2)],
)
def test_a_reported_number_out_of_range_is_never_compared(name, ours, theirs):
    candidate, baseline = ({"name": "m", "metrics": {name: each}} for each in (ours, theirs))
    rule = {"metric": f"reported.{name}", "max_regression": 0}
    assert code_of(candidate, rule, baseline=baseline) == "reported_out_of_range"


def mase(train, test, season=1):
    rule = {"metric": "mase", "max": 1e6, "options": {"season": season}}
    columns = {"time": "t"} | ({"group": "s"} if "s" in train.columns else {})
    return judged(test, rule, "regression", columns=columns, datasets={"train": train})


CALENDARS = {
    "numbers": lambda at: 5 * at,
    "days": lambda at: date(2020, 1, 1) + timedelta(at),
    "four weeks": lambda at: date(2020, 1, 1) + timedelta(28 * at),
    "months": lambda at: date(2000 + at // 12, at % 12 + 1, 1),
    "month ends": lambda at: date(2000 + at // 12, at % 12 + 1, 1) - timedelta(1),
    "years": lambda at: date(1900 + at, 1, 1),
}


@pytest.mark.parametrize("calendar", CALENDARS)
@pytest.mark.parametrize("season", [1, 7])
def test_mase_lags_by_time_and_stops_before_the_test_period(calendar, season):
    rng, when = np.random.default_rng(1), CALENDARS[calendar]
    labels = {at: rng.normal() * (1 if at < 70 else 100) for at in range(80) if rng.random() < 0.8}
    train = frame(t=[when(at) for at in labels], label=list(labels.values())).reverse()
    test = frame(t=[when(70), when(71)], label=[1.0, 2.0], prediction=[2.0, 5.0])
    naive = [
        abs(y - labels[at - season])
        for at, y in labels.items()
        if at < 70 and at - season in labels
    ]
    assert mase(train, test, season).value == pytest.approx(2 / np.mean(naive))


def test_mase_refuses_times_that_give_no_lag():
    test = frame(t=[50.0], label=[1.0], prediction=[2.0])
    for times, code in (
        ([0, 1, 2.5], "uneven_times"),
        (["2024-01-01", "2024-01-02"], "times_differ"),
    ):
        with pytest.raises(gatekeeper.GatekeeperError) as caught:
            mase(frame(t=times, label=range(len(times))), test)
        assert caught.value.faults[0].code == code


@pytest.mark.parametrize(
    ("name", "cause"), [("flat", "constant"), ("new", "absent"), ("one", "no two")]
)
def test_a_series_with_no_scale_blocks_and_is_named(name, cause):
    train = frame(s=["ok", "ok", "flat", "flat", "one"], t=[0, 1, 0, 1, 0], label=[1, 2, 5, 5, 1])
    result = mase(train, frame(s=["ok", name], t=[2, 2], label=[3, 5], prediction=[3, 5]))
    assert result.blocks
    assert f"'{name}'" in result.message and cause in result.message


def test_a_table_of_retrieved_items_shows_no_recall():
    label, score = np.tile(np.arange(10) < 2, (30, 1)) * 1, RNG.random((30, 10))
    table = frame(id=range(300), q=np.arange(300) // 10, label=label.ravel(), score=score.ravel())

    def result(metric, k, **more):
        rule = {"metric": metric, "options": {"k": k}, "min": 0.1}
        return judged(table, rule, "ranking", columns={"group": "q"}, **more)

    assert [result(m, 10).status for m in ("recall_at_k", "ndcg")] == ["inconclusive"] * 2
    assert [result(m, 5).status for m in ("recall_at_k", "ndcg")] == ["pass"] * 2
    fixed = result("ndcg", 10, datasets={"test": table.drop("score")})
    assert fixed.value == pytest.approx(ndcg_score(label, score, k=10))


PLUGIN = """
from gatekeeper.api import Mean, Metric, Share, hookimpl

def as_mean(y_true, y_pred):
    return Mean(y_true * 1.0, share=y_pred * 1.0)

def as_share(confusion):
    return Share(confusion.tp[..., 1], confusion.predicted[..., 1])

@hookimpl
def gatekeeper_metrics():
    return [Metric(f.__name__, f, better="higher", bounds=(0, 1)) for f in (as_mean, as_share)]
"""


@pytest.mark.parametrize("metric", ["precision", "as_mean", "as_share"])
@pytest.mark.parametrize("asked", [{"min": 0.8}, {"max_gap": 0.1}, {"min": 0.8, "min_share": 0.9}])
def test_a_slice_cannot_exempt_itself_by_predicting_little(write, metric, asked):
    label = np.arange(610) % 2
    region = np.repeat(["north", "east", "south", "tiny"], [200, 200, 200, 10])
    prediction = np.where(region == "south", np.arange(610) == 400, label)
    rule = {"metric": metric, "per": "region", "min_rows": 30} | asked
    table = frame(label=label, prediction=prediction, region=region)
    result = judged(table, rule, plugins=write("mine.py", PLUGIN))
    assert result.status == "fail"
    assert [each.name for each in result.details if each.status == "waived"] == ["tiny"]


def test_invented_classes_do_not_add_to_the_share_of_slices_that_hold():
    table = frame(label=["a", "b"] * 100, prediction=[f"x{at % 20}" for at in range(200)])
    table = table.with_columns(
        prediction=pl.when(pl.col("label") == "b").then(pl.lit("a")).otherwise("prediction")
    )
    rule = {"metric": "specificity", "min": 0.8, "per": "class", "min_share": 0.9}
    assert judged(table, rule, "multiclass").status == "fail"


def test_slices_that_the_model_makes_have_no_exemptions():
    rule = {"metric": "accuracy", "min": 0.8, "per": "prediction", "min_rows": 30}
    assert code_of(frame(label=[0, 1], prediction=[0, 1]), rule) == "exemption_by_prediction"


@pytest.mark.parametrize(
    ("name", "value", "rule", "refused"),
    [
        ("test_rmse", -9.5, {"max": 5}, True),
        ("RMSE", -9.5, {"max": 5}, True),
        ("val_accuracy", 61, {"min": 0.9}, True),
        ("val_accuracy", 95, {"min": 90}, False),
        ("test_rmse", -4, {"min": -5}, False),
    ],
)
def test_another_spelling_of_a_metric_has_its_range(name, value, rule, refused):
    model = {"name": "m", "metrics": {name: value}}
    policy = {"satisfice": [{"metric": f"reported.{name}", **rule}]}
    if not refused:
        assert gatekeeper.check(model, policy).passed
        return
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        gatekeeper.check(model, policy)
    assert caught.value.faults[0].code == "reported_out_of_range"


def test_a_score_column_that_is_named_like_a_cost_needs_a_direction():
    cheap, dear = (frame(id=range(50), cost_usd=np.arange(1, 51) * k) for k in (1, 3))
    policy = {"task": "per_example", "columns": {"score": "cost_usd"}}
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        gatekeeper.check(dear, policy | {"optimize": {"metric": "mean"}}, cheap)
    assert caught.value.faults[0].code == "direction_unknown"
    rule = {"metric": "mean", "options": {"better": "lower"}}
    assert gatekeeper.check(cheap, policy | {"optimize": rule}, dear).passed
