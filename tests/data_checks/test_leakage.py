import datetime as dt

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import gatekeeper
from tests.data_checks.helpers import by_name, compared, failing, refused, verdict_on
from tests.helpers import frame


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def leakage(first, second, *args, **keys):
    return compared("leakage", first, second, *args, **keys)


def fine(rng, rows):
    return frame(a=rng.normal(size=rows), b=rng.lognormal(size=rows), c=rng.integers(0, 5, rows))


def coarse(rng, rows, width=3, levels=4):
    return pl.DataFrame(rng.integers(0, levels, (rows, width)))


def numbered(*tables, name="id"):
    return [table.with_row_index(name) for table in tables]


def test_one_row_in_a_million_is_found_across_formats(rng, write):
    first = fine(rng, 1_000_000)
    second = pl.concat([fine(rng, 20_000), first[123_456:123_457]])
    result = leakage(write("first.parquet", first), write("second.csv", second))
    assert (result.status, result.value) == ("fail", 1)
    assert by_name(result)["rows"].examples == ["line 20002 of test (equals row 123457 of dev)"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"float_format": "%.6f"},
        {"float_format": "%.6g"},
        {"float_format": "%.15g", "na_rep": "NA"},
        {"sep": ";", "decimal": ","},
    ],
)
@pytest.mark.parametrize("bits", [pl.Float64, pl.Float32])
def test_a_copy_is_found_however_it_was_saved(rng, write, options, bits):
    table = fine(rng, 600).with_columns(
        pl.col("a").cast(bits),
        flag=pl.col("c") > 2,
        plan=pl.when(pl.col("c") > 1).then(pl.lit("gold")),
        count=pl.when(pl.col("c") < 4).then("c"),
        seen=pl.datetime(2024, 1, pl.col("c") + 1, 13, 5),
    )
    text = table[480:].to_pandas().to_csv(**options)
    assert leakage(write("first.parquet", table[:500]), write("second.csv", text)).value == 20


def test_ids_match_across_types_and_are_shown(rng, write):
    first = fine(rng, 3).with_columns(id=pl.Series([17, 40, 52]))
    result = leakage(first, write("second.csv", "id,a\n40.0,1\n052,2\n9,3\n"))
    assert (result.value, failing(result)) == (1, ["id"])
    assert "line 2 of test (id '40')" in result.message


def test_a_repeated_id_is_named():
    assert "'u1'" in refused(leakage, frame(id=["u1", "u1"]), frame(id=["u1", "u2"]))


def test_a_row_that_leaks_in_two_ways_counts_once_and_max_allows_some(rng):
    table = fine(rng, 300).with_row_index("id")
    first, second = table[:202], table[200:]
    assert leakage(first, second).value == 2
    limits = {0: "fail", 1: "fail", 2: "pass", "1%": "fail", "2%": "pass"}
    assert {limit: leakage(first, second, max=limit).status for limit in limits} == limits


@given(st.integers(0, 2**32), st.integers(1, 12), st.integers(2, 9))
def test_honest_splits_of_coarse_columns_pass(seed, width, levels):
    table = coarse(np.random.default_rng(seed), 1000, width, levels)
    result = leakage(*numbered(table[:800], table[800:]))
    assert result.status == "pass"
    assert "row numbers" in result.message


def test_columns_that_repeat_each_other_are_still_coarse(rng):
    table = coarse(rng, 2000, 2, 12).to_dummies()
    result = leakage(*numbered(table[:1500], table[1500:]))
    assert result.status == "pass"
    assert "Chance explains" in result.message


def test_with_nothing_else_to_compare_it_is_inconclusive(rng):
    labels = numbered(frame(label=[0, 1, 1]), frame(label=[1, 0]))
    assert leakage(*labels).status == "inconclusive"
    assert leakage(*numbered(fine(rng, 9), fine(rng, 5)), by="id").status == "inconclusive"
    assert leakage(coarse(rng, 800), coarse(rng, 200)).status == "inconclusive"
    assert leakage(frame(a=[1.5]), frame(b=[1.5])).status == "inconclusive"


def test_a_way_that_was_asked_for_must_be_possible(rng):
    assert "no column 'id'" in refused(leakage, fine(rng, 5), fine(rng, 5), by="id")
    assert "none in common" in refused(leakage, frame(a=[1]), frame(b=[1]), by="rows")


def test_a_numbered_copy_of_coarse_rows_is_a_leak(rng):
    (table,) = numbered(coarse(rng, 800))
    assert leakage(table, table[:100]).value == 100


def test_more_matches_than_chance_explains_are_leaks(rng):
    first = coarse(rng, 2000, 7)
    result = leakage(*numbered(first, first.sample(500, seed=0, shuffle=True)))
    assert result.status == "fail"
    assert 0 < result.value <= 500


def test_one_copied_image_is_found_though_every_pixel_is_coarse():
    pixels = pl.DataFrame(load_digits().data)
    first, second = (pixels[rows] for rows in train_test_split(np.arange(1797), random_state=0))
    assert leakage(first, second).status == "pass"
    assert leakage(first, pl.concat([second, first[7:8]])).value == 1


def test_oversampling_before_the_split_is_a_leak(rng):
    table = pl.concat([fine(rng, 900), *[fine(rng, 30)] * 20]).sample(
        fraction=1, shuffle=True, seed=0
    )
    first, second = table[:1100], table[1100:]
    expected = second.join(first, on=table.columns, how="semi").height
    assert 0.9 * expected <= leakage(first, second).value <= expected


def loans(rng, rows):
    """Rich rows in which no single value is rare, and some columns depend on others."""
    age, amount = rng.integers(18, 70, rows), rng.integers(2, 60, rows) * 50
    return frame(
        age=age,
        seniority=rng.integers(0, age - 17),
        amount=amount,
        price=amount + rng.integers(0, 30, rows) * 50,
        income=rng.poisson(130, rows),
        expenses=rng.integers(35, 90, rows),
        assets=rng.integers(0, 40, rows) * 500,
        months=rng.choice([12, 24, 36, 48, 60], rows),
        home=rng.choice(["rent", "owner", "parents"], rows),
        married=rng.random(rows) < 0.7,
    )


@pytest.mark.parametrize("features", [None, ["home", "months"], ["age"]])
@pytest.mark.parametrize(("repeats", "times"), [(0, 1), (3, 1), (100, 1), (3, 4)])
def test_every_copy_of_a_rich_row_counts_though_some_rows_repeat(rng, repeats, times, features):
    first, second = loans(rng, 2500), loans(rng, 2000)
    copies = first[-10:]
    first = pl.concat([first, first[:repeats], *[copies] * (times - 1)])
    second = pl.concat([second, second[:repeats]])
    policy = {"columns": {"features": features}} if features else None
    assert leakage(*numbered(first, second), policy).status == "pass"
    result = leakage(*numbered(first, pl.concat([second, *[copies] * times])), policy)
    assert (result.status, result.value) == ("fail", 10 * times)
    assert "equals row 2491 of dev" in result.message


def test_a_column_that_is_not_a_feature_does_not_hide_a_copy(rng):
    table = fine(rng, 300)
    first, second = (t.with_columns(saved=rng.random(len(t))) for t in (table[:203], table[200:]))
    assert leakage(first, second, {"columns": {"features": ["a", "b"]}}).value == 3


@pytest.mark.parametrize(
    "derived", [pl.all() * 7 % 61, pl.all() // 5, pl.sum_horizontal(pl.all()).alias("sum")]
)
def test_columns_that_follow_from_others_do_not_make_rows_rich(rng, derived):
    table = coarse(rng, 5000, 3, 60)
    table = table.hstack(table.select(derived).rename(lambda name: f"from_{name}"))
    result = leakage(*numbered(table[:4000], table[4000:]))
    assert (result.status, "chance_matches" in result.cautions) == ("pass", True)


def test_rows_of_defaults_are_not_leaks(rng):
    blank = frame(a=[0.0] * 40, b=[-999.0] * 40, c=[0] * 40)
    first, second = (pl.concat([fine(rng, 500), blank]) for _ in range(2))
    assert leakage(first, second).status == "pass"
    assert leakage(first, pl.concat([second, first[3:4]])).value == 1


@pytest.mark.parametrize("repeats", [0, 10])
def test_one_shared_prompt_is_a_leak(repeats):
    prompts = [f"Translate sentence {n}" for n in range(300)]
    first = frame(prompt=prompts[:201] + prompts[:repeats])
    assert leakage(first, frame(prompt=prompts[200:])).value == 1


def test_large_integers_that_differ_are_not_equal():
    first, second = (frame(key=2**62 + 2 * np.arange(50) + odd) for odd in (0, 1))
    assert leakage(first, second).value == 0
    assert not leakage(first, second).cautions


def test_columns_that_describe_the_file_do_not_hide_a_copy(rng):
    table = fine(rng, 300)
    first, second = numbered(table[:201], table[200:], name="row")
    verdict = verdict_on(
        "leakage", first.with_columns(part=pl.lit("a")), second.with_columns(part=pl.lit("b"))
    )
    assert verdict.rules[0].value == 1
    assert "without 'part', 'row'" in " ".join(verdict.notes)


def test_labels_and_outputs_are_not_features(rng):
    table = fine(rng, 100)
    first, second = (table.with_columns(label=rng.random(100), score=rng.random(100)) for _ in "ab")
    assert leakage(first, second).value == 100


def test_groups():
    policy = {"columns": {"group": "user"}}
    result = leakage(frame(user=[1, 2, 2]), frame(user=["2", "2.0", "3"]), policy, by="group")
    assert result.value == 2
    assert "group '2'" in result.message
    assert leakage(frame(user=[1, 2]), frame(user=[3]), policy, by="group").status == "pass"


def test_the_first_split_must_end_before_the_second_starts():
    def run(*days):
        first = frame(day=[dt.date(2024, 1, 1), dt.date(2024, 1, 20)])
        return leakage(first, frame(day=list(days)), {"columns": {"time": "day"}}, by="time")

    assert run("2024-01-21", "2024-03-01").status == "pass"
    result = run("2024-01-05", "2024-01-20", "2024-03-01")
    assert result.value == 2
    assert "dev ends at 2024-01-20, and test starts at 2024-01-05" in result.message
    assert "dates in one" in refused(run, 5, 6)


@pytest.mark.parametrize("copies", [0, 12])
def test_an_identifier_that_the_policy_does_not_name_hides_no_copy(copies):
    rows = np.random.default_rng(0).normal(size=(600, 5))
    picks = {"train": [*range(400), *range(50)], "test": [*range(400, 600), *range(copies)]}
    datasets = {
        name: pl.DataFrame(rows[at]).with_columns(ref=pl.Series([f"{name}-{i}" for i in at]))
        for name, at in picks.items()
    }
    rule = {"check": "leakage", "between": ["train", "test"]}
    verdict = gatekeeper.check(None, {"datasets": datasets, "distribution": [rule]})
    assert verdict.rules[0].value == copies
