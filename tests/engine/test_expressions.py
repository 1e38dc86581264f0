"""`where`, `derive` and a rule's own `weight`."""

import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import recall_score

import gatekeeper
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.inputs.computed import Calculator
from gatekeeper.policy.load import load_policy
from gatekeeper.tables.table import Table

RNG = np.random.default_rng(0)
N = 600
DAY = [datetime.date(2024, 1, 1) + datetime.timedelta(int(d)) for d in RNG.integers(0, 120, N)]
DATA = pl.DataFrame(
    {
        "id": range(N),
        "label": RNG.integers(0, 2, N),
        "amount": RNG.integers(1, 3000, N),
        "age": RNG.integers(18, 80, N),
        "region": RNG.choice(["EU", "NA"], N),
        "zip": RNG.choice(["02134", "10001"], N),
        "day": DAY,
        "loan term": RNG.integers(1, 5, N),
        "owner": RNG.random(N) < 0.5,
    }
)
PREDICTION = np.where(RNG.random(N) < 0.8, DATA["label"], 1 - DATA["label"])
MODEL = pl.DataFrame({"id": range(N), "prediction": PREDICTION, "own": DATA["age"]}).reverse()
c = pl.col


def judge(*rules, data=DATA, model=MODEL, baseline=None, **settings):
    policy = {"task": "binary", "satisfice": list(rules), **settings}
    policy |= {} if data is None else {"datasets": {"test": data}}
    return gatekeeper.check(model, policy, baseline=baseline)


def recall(**keys):
    return {"metric": "recall", "min": 0.5, **keys}


def codes(call):
    with pytest.raises(GatekeeperError) as caught:
        call()
    return {fault.code for fault in caught.value.faults}


CONDITIONS = {
    "amount > 1000 and region = 'EU'": (c("amount") > 1000) & (c("region") == "EU"),
    "region in ('NA') or age between 30 and 40": (c("region") == "NA")
    | c("age").is_between(30, 40),
    "zip = '02134'": c("zip") == "02134",
    "zip like '0%'": c("zip") == "02134",
    "day >= '2024-03-01'": c("day") >= datetime.date(2024, 3, 1),
    "day < date '2024-03-01'": c("day") < datetime.date(2024, 3, 1),
    "day not in ('2024-01-02', '2024-01-05')": c("day").dt.ordinal_day().is_in([2, 5]).not_(),
    "extract(month from day) = 2": c("day").dt.month() == 2,
    "month(day) = 2": c("day").dt.month() == 2,
    '"loan term" / 2 > 1': c("loan term") > 2,
    "owner": c("owner"),
    "not owner": ~c("owner"),
    "owner = 'true'": c("owner"),
    "AGE <> 30 and amount is not null": c("age") != 30,
    "amount > '900'": c("amount") > 900,
    "case when owner then age else 0 end > 40": c("owner") & (c("age") > 40),
    "coalesce(abs(age - 50), 0) < 10": (c("age") - 50).abs() < 10,
}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_rules_that_differ_in_where_or_weight_each_get_their_own_number(suffix, tmp_path):
    path = tmp_path / f"test.{suffix}"
    getattr(DATA, f"write_{suffix}")(path)
    asked = [(w, weight) for w in CONDITIONS for weight in (None, "amount")]
    rules = [recall(where=w, **({"weight": weight} if weight else {})) for w, weight in asked]
    verdict = judge(*rules, data=path)
    assert not verdict.errors
    for (where, weight), result in zip(asked, verdict.rules, strict=True):
        rows = DATA.with_columns(p=PREDICTION).filter(CONDITIONS[where])
        expected = recall_score(rows["label"], rows["p"], sample_weight=weight and rows[weight])
        assert (result.value, result.rows) == (pytest.approx(expected, abs=1e-12), len(rows)), where


def test_a_condition_gives_what_the_filtered_table_gives():
    keep, columns = DATA["amount"] > 1000, {"group": "age", "weight": "loan term"}
    rule = recall(per="region")
    [ours] = judge(rule | {"where": "amount > 1000"}, columns=columns).rules
    model = MODEL.reverse().filter(keep)
    [theirs] = judge(rule, data=DATA.filter(keep), model=model, columns=columns).rules
    for one, other in zip(ours.details, theirs.details, strict=True):
        assert (one.value, *one.interval) == pytest.approx((other.value, *other.interval))


def test_derived_columns_are_named_as_people_write_them():
    derive = {
        "band": {"column": "age", "bins": [25, 40, 60]},
        "month": {"column": "day", "period": "month"},
        "half": {"column": "double", "quantiles": 2},
        "double": "amount * 2",
    }
    rules = [recall(per=name) for name in ("band", "month", "half")]
    last = recall(where="band = 'under 25' and month = '2024-02'")
    bands, months, halves, both = judge(*rules, last, derive=derive).rules
    names = ["under 25", "25 to under 40", "40 to under 60", "60 and over"]
    assert [d.name for d in bands.details] == names
    assert [d.rows for d in bands.details] == list(
        np.bincount(np.digitize(DATA["age"], [25, 40, 60]))
    )
    assert [d.name for d in months.details] == ["2024-01", "2024-02", "2024-03", "2024-04"]
    assert [d.rows for d in halves.details] == [300, 300]
    assert both.rows == len(DATA.filter(c("age") < 25, c("day").dt.month() == 2))


def test_no_row_left_is_inconclusive():
    verdict = judge(recall(where="amount < 0"), recall(where="amount < 0", per="region"))
    assert [rule.status for rule in verdict.rules] == ["inconclusive"] * 2


@pytest.mark.parametrize(
    "where",
    [
        "age in (select age from read_csv('other.csv'))",
        "age in (from 'other.csv')",
        "read_csv('other.csv')",
        "age > 1; select 1",
        "age > avg(age)",
        "row_number() over () < 5",
        "random() < 0.5",
        "now() > day",
        "age >",
        "amount > 1,000",
        "age = null",
        "20 < age < 30",
        "age > 20 & age < 30",
        "age = 30 or 40",
        "region = 'EU' or 'NA'",
        "'region' != 'EU'",
        "nonsense(age) > 1",
        "(" * 2000 + "1" + ")" * 2000,
    ],
    ids=lambda where: where[:30],
)
def test_a_bad_expression_is_a_fault_of_the_policy(where):
    with pytest.raises(GatekeeperError):
        load_policy({"task": "binary", "satisfice": [recall(where=where)]})


def test_bad_columns_are_errors():
    assert codes(lambda: judge(recall(where="amount"))) == {"invalid_expression"}
    assert codes(lambda: judge(recall(where="day > 2024-02-01"))) == {"invalid_expression"}
    assert codes(lambda: judge(recall(where="day > '01/02/2024'"))) == {"invalid_expression"}
    assert codes(lambda: judge(recall(where="region > 3"))) == {"invalid_values"}
    assert codes(lambda: judge(recall(weight="age - 30"))) == {"invalid_values"}
    assert codes(lambda: judge(recall(per="age"), derive={"age": "amount"})) == {
        "derived_column_exists"
    }
    assert codes(lambda: judge(recall(per="a"), derive={"a": "b + 1", "b": "a + 1"}))


def test_the_candidate_cannot_choose_rows():
    whole = DATA.with_columns(prediction=PREDICTION)
    for keys in ({"where": "own > 30"}, {"weight": "own"}, {"per": "made"}):
        settings = {"derive": {"made": "own > 30"}}
        assert codes(lambda: judge(recall(**keys), **settings)) == {"candidate_columns"}  # noqa: B023
        assert judge(recall(**keys), allow=["candidate_columns"], **settings).verdict == "pass"
    rule = recall(where="prediction = label")
    assert codes(lambda: judge(rule, data=None, model=whole)) == {"candidate_columns"}


def test_fields_of_two_logs_can_be_used_where_they_agree():
    log = DATA.select("id", "region", score=c("owner").cast(float))
    rule = {"metric": "mean", "min": 0.1, "where": "region = 'EU'", "per": "region"}

    def against(baseline):
        return judge(rule, data=DATA.select("id"), model=log, baseline=baseline, task="per_example")

    assert against(log.reverse()).rules[0].rows == (DATA["region"] == "EU").sum()
    assert codes(lambda: against(log.with_columns(region=pl.lit("EU")))) == {"invalid_values"}
    assert codes(lambda: against(None)) == {"candidate_columns"}


def test_parts_of_a_table_give_the_mask_of_the_whole():
    for where, expected in CONDITIONS.items():
        parts = [Calculator(Table.of("part", each)).mask(where) for each in DATA.iter_slices(250)]
        assert np.concatenate(parts).tolist() == DATA.select(expected).to_series().to_list()


def test_reads_name_the_stored_columns():
    rule = recall(where="region = 'EU'", weight="loan term", per="band")
    derive = {"band": {"column": "x", "bins": [1]}, "x": "age + amount"}
    [bound] = load_policy({"task": "binary", "derive": derive, "satisfice": [rule]}).rules
    assert set(bound.reads.slices) == {"region", "loan term", "age", "amount"}


def test_a_flag_of_0_and_1_joins_other_conditions():
    table = Table.of("t", DATA.with_columns(c("owner").cast(pl.Int8)))
    expected = DATA["owner"] & (DATA["age"] > 30)
    assert Calculator(table).mask("owner and age > 30").tolist() == expected.to_list()


@pytest.mark.parametrize("where", ["amount > '1,000'", "amount > '$50'", "day > '1 March 2024'"])
def test_numbers_and_dates_are_never_ordered_as_text(where):
    assert codes(lambda: judge(recall(where=where))) == {"invalid_expression"}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("name", ["^a.*$", "*"])
def test_a_column_may_have_a_name_that_looks_like_a_pattern(name, suffix, tmp_path):
    path, europe = tmp_path / f"test.{suffix}", DATA["region"] == "EU"
    data = pl.DataFrame([DATA["id"], DATA["label"], DATA["age"], DATA["region"].alias(name)])
    getattr(data, f"write_{suffix}")(path)
    broken = DATA.select("id", prediction=c("label") ^ europe.cast(pl.Int64))
    where = f"\"{name}\" = 'EU'"
    rules = recall(where=where), recall(per=name), recall(per="any_segment")
    chosen, sliced, searched = judge(*rules, data=str(path), model=broken).rules
    assert chosen.rows == europe.sum() and len(sliced.details) == 2
    assert searched.segments[0].where == where


def test_a_classifiers_own_column_can_be_summarized_beside_its_metrics():
    model = MODEL.with_columns(latency_ms=c("own") * 10.0)
    slow = {"column": "latency_ms", "better": "lower"}
    rules = [
        recall(),
        {"metric": "mean", "options": slow, "max": 100},
        {"metric": "quantile", "options": slow | {"level": 0.5}, "max": 800},
    ]
    first, mean, median = judge(*rules, model=model).rules
    assert first.value == pytest.approx(recall_score(DATA["label"], PREDICTION))
    assert (mean.status, mean.value) == ("fail", pytest.approx(model["latency_ms"].mean()))
    assert median.value == pytest.approx(model["latency_ms"].median(), abs=5)
    gaps = model.with_columns(latency_ms=pl.when(c("id") > 0).then("latency_ms"))
    assert codes(lambda: judge(rules[2], model=gaps)) == {"missing_marks"}
    assert codes(lambda: judge({"metric": "mean", "min": 1})) == {"invalid_rule"}
