"""Drift, leakage and stratification give the same verdict in partitions as in memory."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import gatekeeper
from gatekeeper.measure.data.hashing import hash_cells
from gatekeeper.rules.drift import draw
from gatekeeper.rules.leakage import matches
from tests.partitions.cases import TINY, compare, find_fault, save

PAIR = {"between": ["dev", "test"]}


def make_split(rows, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    place = np.arange(rows)
    return pl.DataFrame(
        {
            "id": seed * 10**6 + place,
            "label": rng.choice(["no", "yes"], rows, p=[0.7 - shift / 4, 0.3 + shift / 4]),
            "amount": rng.normal(shift, 1, rows),
            "rate": pl.Series(np.where(place < rows / 2, np.nan, rng.random(rows))).fill_nan(None),
            "region": np.sort(rng.choice(["north", "south", "7"], rows)),
            "team": rng.integers(60, size=rows) + 59 * seed,
            "when": place + (rows - 3) * seed,
        }
    )


def make_policy(folder, rules, dev, test, **settings):
    paths = save(folder, dev=dev, test=test)
    datasets = dict(zip(("dev", "test"), map(str, paths), strict=True))
    checks = [each | PAIR for each in rules]
    return {"task": "binary", "datasets": datasets, "distribution": checks} | settings


@pytest.mark.parametrize("settings", [{}, {"columns": {"group": "team"}}])
def test_drift_and_strata_are_those_in_memory(tmp_path, monkeypatch, settings):
    monkeypatch.setattr(draw, "_MOST_ROWS", 500)
    monkeypatch.setattr(draw, "_MOST_GROUPED_ROWS", 500)
    dev, test = make_split(900, 0), make_split(700, 1, shift=0.6)
    if settings:  # with no ids, the joint test draws rows by their values
        dev, test = dev.drop("id"), test.drop("id")
    rules = [{"check": "drift", "ignore": ["when"]}, {"check": "stratification"}]
    drift, strata = compare(None, make_policy(tmp_path, rules, dev, test, **settings), None).rules
    found = {each.name: each for each in drift.details}
    assert found["amount"].value == pytest.approx(stats.ks_2samp(dev["amount"], test["amount"])[0])
    assert (found["amount"].status, strata.status) == ("fail", "fail")
    assert "joint" in found


def test_one_leak_of_each_kind_is_found_in_the_last_part(tmp_path):
    dev, test = make_split(900, 0), make_split(700, 1)
    copy = dev[899].with_columns(id=pl.lit(-1, pl.Int64))
    test = pl.concat([test, copy, make_split(1, 2).with_columns(id=pl.lit(3, pl.Int64))])
    rules = [{"check": "leakage", "by": ["id", "rows", "group", "time"]}]
    columns = {"group": "team", "time": "when"}
    [rule] = compare(None, make_policy(tmp_path, rules, dev, test, columns=columns), None).rules
    by_id, by_rows, by_group, by_time = rule.details
    assert by_id.examples == ["row 702 of test (id '3')"]
    assert by_rows.examples == ["row 701 of test (equals row 900 of dev)"]
    assert by_group.value == test["team"].is_in(dev["team"].implode()).sum()
    assert by_time.value == (test["when"] <= 899).sum()


def test_rows_that_only_share_a_hash_are_not_copies(tmp_path, monkeypatch):
    dev, test = (make_split(900, seed).select("amount", "rate") for seed in (0, 1))

    firsts = dev[0, 0], test[0, 0]

    def collide(column, seed=0):
        clash = np.isin(np.concatenate(column.values).round(6), np.round(firsts, 6))
        return hash_cells(column, seed) * (~clash | bool(seed))

    monkeypatch.setattr(matches, "hash_cells", collide)
    policy = make_policy(tmp_path, [{"check": "leakage"}], dev, test.vstack(dev[899]))
    assert gatekeeper.check(None, policy).rules[0].value == 2
    monkeypatch.setattr(matches, "_MOST_PAIRS", 0)
    assert compare(None, policy, None).rules[0].value == 1


def test_dates_are_read_alike_although_a_partition_has_only_early_days_of_a_month(tmp_path):
    day = (pl.col("when") // 20 + 19_000).cast(pl.Date).dt.to_string("%m/%d/%Y")
    dev, test = (make_split(900, seed).with_columns(day) for seed in (0, 1))
    rules = [{"check": "leakage", "by": ["time"]}]
    policy = make_policy(tmp_path, rules, dev, test, columns={"time": "when"})
    assert compare(None, policy, None).rules[0].value == 3


def test_an_id_that_two_partitions_have_is_refused(tmp_path):
    dev = make_split(900, 0)
    policy = make_policy(tmp_path, [{"check": "leakage"}], dev.vstack(dev[0]), make_split(3, 1))
    assert find_fault(None, policy, memory=TINY).code == "invalid_values"


def test_a_test_that_needs_every_value_is_refused(tmp_path):
    rules = [{"check": "drift", "columns": ["amount"], "test": "mann_whitney"}]
    policy = make_policy(tmp_path, rules, make_split(900, 0), make_split(700, 1))
    assert find_fault(None, policy, memory=TINY).code == "cannot_merge"


def test_a_split_may_have_fewer_rows_than_there_are_partitions(tmp_path):
    dev, test = make_split(900, 0), make_split(3, 1)
    rules = [{"check": "drift"}, {"check": "leakage", "by": ["id", "rows", "group", "time"]}]
    policy = make_policy(tmp_path, rules, dev, test, columns={"group": "team", "time": "when"})
    test.write_csv(path := tmp_path / "test.csv")
    policy["datasets"]["test"] = str(path)
    compare(None, policy, None)


@pytest.mark.parametrize("columns", [["id", "amount", "rate"], ["label", "region", "team"]])
def test_the_joint_tests_draw_does_not_depend_on_the_order_of_rows(monkeypatch, columns):
    monkeypatch.setattr(draw, "_MOST_ROWS", 200)
    tables = {"dev": make_split(900, 0)[columns], "test": make_split(900, 0)[100:][columns]}
    turned = {name: table.reverse() for name, table in tables.items()}
    first, second = (
        gatekeeper.check(None, {"datasets": each, "distribution": [{"check": "drift"} | PAIR]})
        for each in (tables, turned)
    )
    assert "joint" in [each.name for each in first.rules[0].details]
    assert first.rules[0].details == second.rules[0].details
