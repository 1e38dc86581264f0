"""Past one block, and past the sizes at which reading and sorting take other paths."""

import signal
import threading
import time

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata
from sklearn import metrics

import gatekeeper
from gatekeeper.api import in_blocks, ranking, sorting
from gatekeeper.api.blockwise import BLOCK
from gatekeeper.common.threads import map_in_threads
from gatekeeper.measure.data.precision import _to_digits
from gatekeeper.stats.layout import Segments
from gatekeeper.tables import scans, table
from gatekeeper_builtin.metrics.ranks import average_precision, ks, roc_auc
from tests.helpers import frame, judged, refusal

ROWS = 2 * BLOCK + 777
VALUES = {
    "distinct": lambda rng: rng.normal(size=ROWS),
    "heavy ties": lambda rng: rng.normal(size=ROWS).round(1),
    "one value": lambda rng: np.full(ROWS, 0.25),
    "both zeros": lambda rng: rng.choice([-0.0, 0.0, 1.0, -1.0], ROWS),
    "single precision": lambda rng: rng.random(ROWS, dtype=np.float32),
    "last bits, beside extremes": lambda rng: np.append(
        1 + rng.integers(5000, size=ROWS - 3) * 2.0**-52, [1e308, -1e308, 5e-324]
    ),
    "small integers": lambda rng: rng.integers(-100, 100, ROWS, dtype=np.int8),
    "any integers": lambda rng: rng.integers(-(2**63), 2**63 - 1, ROWS),
    "hashes": lambda rng: rng.integers(2**64 - 1, size=ROWS, dtype=np.uint64),
}


@pytest.mark.parametrize("kind", VALUES)
def test_ranking_is_numpys(kind):
    values = VALUES[kind](np.random.default_rng(0))
    ranked, expected = ranking(values), np.sort(values)[::-1]
    assert np.array_equal(np.sort(ranked.order), np.arange(ROWS))
    assert np.array_equal(values[ranked.order], expected)
    assert np.array_equal(ranked.ends, np.append(expected[1:] != expected[:-1], True))


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=30))
def test_ranking_of_any_floats(pool):
    values = np.random.default_rng(0).choice(pool, 5000)
    ranked = ranking(values)
    assert np.array_equal(values[ranked.order], np.sort(values)[::-1])
    assert ranked.ends.sum() == len(set(pool))


@given(st.lists(st.sampled_from([1, 7, BLOCK - 1, BLOCK, BLOCK + 1]), min_size=1, max_size=6))
def test_sums_by_block_are_the_whole_sums(sizes):
    values, rows = np.random.default_rng(0).random(sum(sizes)), Segments(np.array(sizes))
    expected = [(2 * values[rows[s]]).sum() for s in range(len(sizes))]
    assert rows.sums(lambda v, k: [v * k], values, np.array([2]))[0] == pytest.approx(expected)
    assert np.array_equal(in_blocks(np.multiply, values, np.array([2])), 2 * values)


@pytest.mark.parametrize("decimals", [1, 4, 15])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(roc_auc, metrics.roc_auc_score), (average_precision, metrics.average_precision_score)],
)
def test_influence_is_the_slope_of_scikit_learns_value(ours, theirs, decimals):
    rng = np.random.default_rng(decimals)
    label, weight = rng.integers(2, size=ROWS), rng.random(ROWS)
    score = (label + rng.normal(size=ROWS)).round(decimals)
    found, lean = ours(label, score, weight), 1e-4 * rng.normal(size=ROWS)
    up, down = (theirs(label, score, sample_weight=weight * np.exp(s * lean)) for s in (1, -1))
    assert found.value == pytest.approx((up + down) / 2, rel=1e-9)
    assert found.influence @ lean == pytest.approx((up - down) / 2, rel=1e-4)


def test_a_long_comparison_has_delongs_interval():
    rng = np.random.default_rng(1)
    label, ids = rng.random(ROWS) < 0.3, rng.permutation(ROWS)
    scores = [label + rng.normal(size=ROWS) for _ in range(2)]
    ours, theirs = (frame(id=range(ROWS), label=label, score=each) for each in scores)
    found = judged(ours, {"metric": "roc_auc", "max_regression": 0.1}, baseline=theirs[ids])
    variance = 0
    for rows in (label, ~label):
        first, second = ((rankdata(s)[rows] - rankdata(s[rows])) / (~rows).sum() for s in scores)
        variance += (first - second).var(ddof=1) / rows.sum()
    assert np.ptp(found.difference_interval) / 2 == pytest.approx(1.96 * variance**0.5, rel=1e-3)


def test_large_tables_give_the_same_verdict_and_messages(write, monkeypatch):
    rng = np.random.default_rng(2)
    whole = frame(id=range(3000), label=rng.integers(2, size=3000), score=rng.random(3000))
    for at, part in enumerate(whole.iter_slices(700)):
        write(f"ours/part-{at}.parquet", part)
    theirs = whole.with_columns(pl.col("score") ** 2).reverse()
    write("theirs.parquet", theirs)
    write("gap.parquet", theirs.with_columns(pl.when(pl.col("id") != 5).then("score")))
    rules = [{"metric": name, "max_regression": 0.1} for name in ("f1", "roc_auc", "log_loss")]
    policy = {"task": "binary", "satisfice": rules}
    expected = gatekeeper.check("ours", policy, "theirs.parquet")
    monkeypatch.setattr(scans, "_STREAMED_ROWS", 1)
    monkeypatch.setattr(table, "_LARGE", 1)
    assert gatekeeper.check("ours", policy, "theirs.parquet") == expected
    assert "(empty, id '5')" in refusal("ours", rules[0], baseline="gap.parquet")


@pytest.mark.parametrize("late", ["007", "+7", "7x", "99999999999999999999"])
def test_a_column_of_integers_keeps_a_late_odd_spelling(write, late):
    lines = [f"{row},7,7" for row in range(99)]
    write("t.csv", "\n".join(["id,label,prediction", *lines, f"{late},{late},7"]))
    assert judged("t.csv", {"metric": "accuracy", "min": 0.5}, "multiclass").value == 0.99


def test_a_plugin_gets_classes_wide_enough_for_arithmetic(write):
    plugin = """
        from gatekeeper.api import Metric, hookimpl

        def cost(y_true, y_pred):
            return (y_true * 100 * 60 + y_pred * 100 * 40).mean()

        @hookimpl
        def gatekeeper_metrics():
            return [Metric("cost", cost, better="lower")]
    """
    policy = {"task": "binary", "satisfice": [{"metric": "cost", "max": 1}]}
    rows = frame(label=[0, 1] * 10, score=[0.1, 0.9] * 10)
    assert gatekeeper.check(rows, policy, plugins=[write("p.py", plugin)]).rules[0].value == 5000


@pytest.mark.parametrize("seed", range(5))
def test_a_constant_score_has_no_distance_whatever_the_weights(seed):
    rng = np.random.default_rng(seed)
    assert ks(rng.integers(2, size=ROWS), np.zeros(ROWS), rng.random(ROWS)).value == 0


def test_significant_digits_round_halves_away_from_zero():
    assert _to_digits(np.array([1234.5, -1234.5, 12345.0]), 4).tolist() == [1235, -1235, 12350]


def test_an_interruption_does_not_wait_for_the_threads():
    released, finished = threading.Event(), []

    def work(item):
        if item == 0:
            time.sleep(0.2)  # for the main thread to start waiting
            signal.raise_signal(signal.SIGINT)
        released.wait(20)
        finished.append(item)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            map_in_threads(work, range(2), ROWS)
        assert not finished
    finally:
        released.set()
        signal.signal(signal.SIGINT, before)


def test_metrics_on_the_same_slices_share_one_sort(monkeypatch):
    rng, sorts, sort = np.random.default_rng(0), [], sorting._rank_packed
    monkeypatch.setattr(sorting, "_rank_packed", lambda v: sorts.append(v.dtype.kind) or sort(v))
    label, score, site = rng.integers(2, size=10_000), rng.random(10_000), np.arange(10_000) % 2
    known = {"roc_auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}
    rules = [{"metric": name, "min": 0.1, "per": "site"} for name in known]
    policy = {"task": "binary", "satisfice": rules}
    verdict = gatekeeper.check(frame(label=label, score=score, site=site), policy)
    for rule, reference in zip(verdict.rules, known.values(), strict=True):
        expected = [reference(label[site == s], score[site == s]) for s in (0, 1)]
        assert [each.value for each in rule.details] == pytest.approx(expected)
    assert sorts.count("f") == 2
