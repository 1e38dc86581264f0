"""Under a memory budget, the new metrics give the figures of the whole table, or refuse."""

import polars as pl
import pytest

import gatekeeper
from tests.partitions.cases import TINY, compare, make_tables, save
from tests.tasks.builders import make_sentences


def test_text(tmp_path):
    new, old = save(tmp_path, new=make_sentences(1500, 0.3), old=make_sentences(1500, 0.35, 2))
    rules = [{"metric": name, "max_regression": 0} for name in ("bleu", "wer", "exact_match")]
    compare(new, {"task": "text", "satisfice": rules}, old, 1e-6)


def test_intervals(tmp_path):
    ends = {"lower": pl.col("prediction") - 1, "upper": pl.col("prediction") + 1}
    new, old = (each.with_columns(**ends) for each in make_tables("regression"))
    new, old = save(tmp_path, new=new, old=old)
    rules = [{"metric": "interval_score", "options": {"level": 0.8}, "max_regression": 0}]
    compare(new, {"task": "regression", "satisfice": rules}, old, 1e-6)


def test_rmsse_is_refused(tmp_path):
    table = make_tables("regression")[0]
    past = table.with_columns(when=-1 - pl.int_range(pl.len()).over("team"))
    new, train = save(tmp_path, new=table, train=past)
    policy = {"task": "regression", "columns": {"group": "team", "time": "when"}}
    policy |= {"datasets": {"train": train}, "satisfice": [{"metric": "rmsse", "max": 9}]}
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        gatekeeper.check(new, policy, memory=TINY)
    assert caught.value.faults[0].code == "cannot_merge"
