"""In partitions, the gate refuses what it would in memory, and names what cannot be merged."""

import errno
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gatekeeper
from gatekeeper.common import memory, progress
from tests.partitions.cases import ROWS, TINY, compare, find_fault, make_tables, save

POLICY = {"task": "binary", "optimize": {"metric": "accuracy"}}
PLUGIN = """
import numpy as np
from gatekeeper.api import Influence, Mean, Metric, hookimpl

FUNCTIONS = {
    "cubed": lambda y_true, y_score: Mean(np.abs(y_true - y_score) ** 3),
    "centred": lambda y_score: Mean(np.abs(y_score - np.median(y_score))),
    "plain": lambda y_score: float(y_score.std()),
    "unmerged": lambda y_score: Influence(y_score.mean(), (y_score - 0.5) / len(y_score)),
}

@hookimpl
def gatekeeper_metrics():
    return [Metric(name, function, better="lower") for name, function in FUNCTIONS.items()]
"""


def _change_last(column, value):
    last = pl.int_range(pl.len()) == ROWS - 1
    return lambda table: table.with_columns(
        pl.when(last).then(pl.lit(value)).otherwise(column).alias(column)
    )


MISTAKES = {
    "a repeated id": lambda table: pl.concat([table, table.head(1)]),
    "an unmatched id": _change_last("id", -7),
    "a missing row": lambda table: table.head(-1),
    "a missing score": _change_last("score", None),
    "another label": _change_last("label", 2),
    "flipped scores": lambda table: table.with_columns(score=1 - pl.col("score")),
    "a third class": lambda table: _change_last("prediction", 5)(
        table.with_columns(prediction=(pl.col("score") > 0.5).cast(pl.Int64))
    ),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_in_the_last_part_is_found(tmp_path, mistake):
    candidate, baseline = make_tables()
    paths = save(tmp_path, candidate=candidate, baseline=MISTAKES[mistake](baseline))
    whole, parts = (find_fault(paths[0], POLICY, paths[1], memory=m) for m in (None, TINY))
    assert parts.code == whole.code
    assert str(paths[1]) in parts.cause


def test_a_flipped_baseline_is_found_although_each_partition_has_too_few_positives():
    rng = np.random.default_rng(0)
    label = (np.arange(ROWS) < 8) * 1
    tables = [
        pl.DataFrame({"id": np.arange(ROWS), "label": label, "score": rng.random(ROWS) + s * label})
        for s in (1, -1)
    ]
    policy = {"task": "binary", "optimize": {"metric": "roc_auc"}}
    assert find_fault(tables[0], policy, tables[1], memory=TINY).code == "baseline_below_chance"


def test_copies_under_new_ids_are_not_taken_for_more_evidence():
    doubled = [pl.concat([t, t.with_columns(pl.col("id") + ROWS)]) for t in make_tables()]
    assert find_fault(doubled[0], POLICY, doubled[1], memory=TINY).code == "cannot_merge"


@pytest.mark.parametrize("metric", ["cubed", "centred", "plain", "unmerged"])
def test_a_plugin_merges_or_is_refused_by_name(tmp_path, metric):
    (tmp_path / "own.py").write_text(PLUGIN)
    policy = {"task": "binary", "plugins": [str(tmp_path / "own.py")]}
    policy["satisfice"] = [{"metric": metric, "max": 0.5}]
    if metric == "cubed":
        compare(make_tables()[0], policy, None)
    else:
        fault = find_fault(make_tables()[0], policy, memory=TINY)
        assert fault.code == "cannot_merge"
        assert metric in fault.cause


def test_a_test_that_resamples_is_refused():
    policy = {"task": "binary", "optimize": {"metric": "f1", "test": "bootstrap"}}
    candidate, baseline = make_tables()
    assert find_fault(candidate, policy, baseline, memory=TINY).code == "cannot_merge"


def test_a_search_for_segments_is_refused_by_name():
    rule = {"metric": "accuracy", "min": 0.5, "per": "any_segment"}
    fault = find_fault(make_tables()[0], {"task": "binary", "satisfice": [rule]}, memory=TINY)
    assert (fault.code, "any_segment" in fault.cause) == ("cannot_merge", True)


def test_retrieval_that_does_not_fit_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(memory, "_SMALL", 0)
    monkeypatch.setattr(memory, "room", lambda: 0)
    rows = pl.DataFrame({"query": [1, 2], "item": [1, 2], "label": 1, "score": 0.5})
    policy = {"task": "retrieval", "columns": {"item": "item", "group": "query"}}
    policy |= {"datasets": {"test": rows}, "satisfice": [{"metric": "ndcg", "min": 0.5}]}
    fault = find_fault(rows, policy)
    assert (fault.code, "retrieval" in fault.cause) == ("cannot_merge", True)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def test_a_full_disk_is_an_error_and_leaves_nothing(scratch, monkeypatch):
    def fail(path, data):
        assert list(scratch.rglob("*"))
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fail)
    candidate, baseline = make_tables()
    assert find_fault(candidate, POLICY, baseline, memory=TINY).code == "disk_full"
    assert not list(scratch.iterdir())


def test_an_interruption_leaves_nothing(scratch):
    def interrupt(step):
        if "pass 2" in step and list(scratch.rglob("*/*")):
            raise KeyboardInterrupt

    candidate, baseline = make_tables()
    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        gatekeeper.check(candidate, POLICY, baseline, memory=TINY)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("size", ["lots", "0", "2", "5s"])
def test_a_budget_must_be_a_size(size):
    assert find_fault(make_tables()[0], POLICY, memory=size).code == "usage"
