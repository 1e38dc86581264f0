"""`monotonic` and `invariant`, on a model whose every breach is known."""

import numpy as np
import polars as pl
import pytest

import gatekeeper

RNG = np.random.default_rng(0)
ROWS = pl.DataFrame(
    {
        "id": range(200),
        "income": RNG.integers(10, 100, 200),
        "debt": RNG.random(200),
        "savings": np.where(RNG.random(200) < 0.2, np.nan, RNG.random(200)),
        "gender": RNG.choice(["f", "m", "x"], 200),
        "region": RNG.choice(["north", "south"], 200),
        "renter": RNG.random(200) < 0.2,
        "unused": RNG.integers(0, 2, 200),
    }
)
MODEL = """
import numpy as np

def load():
    return predict

def predict(rows):
    bump = 0.2 * (rows["renter"] & (rows["income"] > 60))
    bias = 0.01 * ((rows["gender"] == "x") & (rows["debt"] > 0.5))
    bias = bias + rows["savings"].fillna(0.5) / 50
    return np.asarray(0.5 - rows["income"] / 400 + rows["debt"] / 4 + bump + bias, dtype=float)
"""


def judge(folder, *rules):
    ROWS.write_csv(folder / "test.csv")
    (folder / "model.py").write_text(MODEL)
    features = ["income", "debt", "gender", "region", "renter", "savings"]
    model = {"python": f"{folder}/model.py:load", "input": "pandas", "features": features}
    policy = {"task": "binary", "datasets": {"test": folder / "test.csv"}, "behaviour": list(rules)}
    return gatekeeper.check({"name": "risk", "model": model}, policy).rules


def test_the_value_is_the_share_of_rows_that_break_the_rule(tmp_path):
    income = {"check": "monotonic", "column": "income", "direction": "decreasing"}
    gender = {"check": "invariant", "column": "gender"}
    cases = [
        (income, "fail", ROWS["renter"].mean()),
        (income | {"max": "50%"}, "pass", ROWS["renter"].mean()),
        (income | {"where": "not renter"}, "pass", 0),
        (income | {"tolerance": 0.3}, "pass", 0),
        (income | {"where": "income < 50", "values": [10, 50]}, "pass", 0),
        (income | {"direction": "increasing", "sample": 20}, "fail", 1),
        (income | {"column": "debt", "direction": "increasing"}, "pass", 0),
        (income | {"column": "savings", "direction": "increasing"}, "pass", 0),
        (income | {"column": "unused"}, "inconclusive", None),
        (income | {"where": "income < 0"}, "inconclusive", None),
        (gender, "fail", (ROWS["debt"] > 0.5).mean()),
        (gender | {"where": "debt < 0.5", "output": "prediction"}, "pass", 0),
        (gender | {"column": "region"}, "pass", 0),
        (gender | {"column": "unused"}, "pass", 0),
    ]
    results = judge(tmp_path, *(rule for rule, _, _ in cases))
    assert [(r.status, r.value) for r in results] == [(s, pytest.approx(v)) for _, s, v in cases]
    renters = {f"id {each}" for each in ROWS.filter("renter")["id"]}
    assert len(results[0].details) == 5
    assert {example.name for example in results[0].details} <= renters


def test_what_cannot_be_tried_is_an_error(tmp_path):
    rule = {"check": "monotonic", "column": "region", "direction": "increasing"}
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        judge(tmp_path, rule, rule | {"column": "income", "values": [1.5, 2]})
    assert [fault.code for fault in caught.value.faults] == ["behaviour_column"] * 2
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        gatekeeper.check(ROWS, {"task": "binary", "behaviour": [rule]})
    assert caught.value.faults[0].code == "model_needed"
