"""`init` names the time and the group in the usual layouts of series and of repeated prompts."""

import numpy as np
import polars as pl
import pytest

from gatekeeper.scaffold.guess import Told
from gatekeeper.scaffold.roles import guess_from
from gatekeeper.tables.table import Table

UNIT, STEP = np.divmod(np.arange(120), 12)
DAY, DAYS = np.datetime64("2024-01-01") + STEP, np.datetime64("2024-01-01") + np.arange(120)
NOISE = np.random.default_rng(0).normal(size=(2, 120))
FORECAST = {"y": NOISE[0], "y_pred": NOISE[0] + NOISE[1]}
MARKS = {"score": (NOISE[0] > 0) * 1}


@pytest.mark.parametrize(
    ("columns", "id_", "group", "time"),
    [
        ({"unique_id": UNIT, "ds": DAY} | FORECAST, ["unique_id", "ds"], "unique_id", "ds"),
        ({"unique_id": 0 * UNIT, "ds": DAYS} | FORECAST, ["unique_id", "ds"], None, "ds"),
        (
            {"store_id": UNIT, "date": DAY.astype(str)} | FORECAST,
            ["store_id", "date"],
            "store_id",
            "date",
        ),
        ({"id": UNIT, "week": STEP} | FORECAST, ["id", "week"], "id", "week"),
        ({"cutoff": DAY - STEP + UNIT, "ds": DAY + UNIT} | FORECAST, ["ds", "cutoff"], None, "ds"),
        ({"date": DAYS} | FORECAST, "date", None, "date"),
        ({"id": UNIT, "epoch": STEP} | MARKS, ["id", "epoch"], "id", None),
        ({"id": np.arange(120), "date_of_birth": DAYS, "time": NOISE[1]} | MARKS, "id", None, None),
    ],
)
def test_roles(columns, id_, group, time):
    choices = guess_from(Table.of("t", pl.DataFrame(columns)), Told()).choices
    found = [choices[role].value if role in choices else None for role in ("id", "group", "time")]
    assert found == [id_, group, time]
