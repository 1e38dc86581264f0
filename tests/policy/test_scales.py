"""A limit that is written on another tool's scale must not pass every model."""

import polars as pl
import pytest

from tests.helpers import judged, refusal

AMOUNTS = pl.DataFrame({"label": range(100, 200), "prediction": range(150, 250)})
TEXTS = pl.DataFrame(
    {"label": [f"the cat sat on mat {n}" for n in range(40)], "prediction": "the dog sat on it"}
)


@pytest.mark.parametrize(
    ("table", "task", "rule", "fix"),
    [
        (AMOUNTS, "regression", {"metric": "mape", "max": 15}, "15%"),
        (AMOUNTS, "regression", {"metric": "wape", "max_regression": 5}, "5%"),
        (TEXTS, "text", {"metric": "wer", "max": 15}, "15%"),
        (TEXTS, "text", {"metric": "bleu", "min": 0.3}, "30?"),
    ],
)
def test_a_limit_on_another_scale_is_refused(table, task, rule, fix):
    assert fix in refusal(table, rule, task, baseline=table)


@pytest.mark.parametrize(("limit", "status"), [("15%", "fail"), (0.15, "fail"), ("1500%", "pass")])
def test_a_percentage_says_what_is_meant(limit, status):
    assert judged(AMOUNTS, {"metric": "mape", "max": limit}, "regression").status == status
