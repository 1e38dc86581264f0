import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import gatekeeper
from benchmarks import drift_calibration as simulated
from tests.data_checks.helpers import by_name, compared, failing, refused, verdict_on
from tests.helpers import frame

ROWS = 1000
GROUPED = {"columns": {"group": "user"}}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def drift(dev, test, /, *args, **keys):
    return compared("drift", dev, test, *args, **keys)


def normal(rng, rows=ROWS, mean=0.0, **more):
    return frame(x=rng.normal(mean, 1, rows), **more)


def test_each_column_reports_its_method_effect_adjusted_p_value_and_psi(rng):
    dev, test = (
        frame(
            small=rng.normal(0.05 * moved, 1, ROWS),
            large=rng.normal(moved, 1, ROWS),
            plan=rng.choice(["a", "b"], ROWS, p=[0.5 + 0.2 * moved, 0.5 - 0.2 * moved]),
        )
        for moved in (0, 1)
    )
    result = drift(dev, test, joint=False)
    assert [d.name for d in result.details] == ["large", "plan", "small"]
    assert failing(result) == ["large", "plan"]
    large, plan, small = result.details
    gaps = [stats.ks_2samp(dev[name], test[name]).statistic for name in ("large", "small")]
    counts = [[(side["plan"] == level).sum() for level in "ab"] for side in (dev, test)]
    raw = [*stats.kstwobign.sf(np.array(gaps) * np.sqrt(ROWS / 2))]
    raw.append(stats.chi2_contingency(counts, correction=False).pvalue)
    assert [large.value, small.value] == pytest.approx(gaps)
    assert [large.p_value, small.p_value, plan.p_value] == pytest.approx(
        multipletests(raw, method="holm")[1], rel=1e-6, abs=0
    )
    edges = np.r_[-np.inf, np.quantile(dev["large"], np.arange(1, 10) / 10), np.inf]
    before, after = (np.histogram(side["large"], edges)[0] / ROWS for side in (dev, test))
    assert large.psi == pytest.approx(((after - before) * np.log(after / before)).sum(), rel=0.02)
    assert (large.test, plan.test) == ("ks", "chi_square")
    assert "the median rose" in large.message
    assert result.value == large.value


@pytest.mark.parametrize("change", simulated.CHANGES)
def test_a_real_change_among_fifty_columns_is_caught_and_named(rng, change):
    name, rewrite = simulated.CHANGES[change]
    test = simulated.fifty_columns(rng, 5000).with_columns(rewrite(rng, 5000))
    assert failing(drift(simulated.fifty_columns(rng, 5000), test)) == [name]


@pytest.mark.parametrize("kind", ["mixed", "skewed", "tied", "rare", "grouped"])
def test_no_drift_seldom_blocks(rng, kind):
    make, policy = getattr(simulated, kind), GROUPED if kind == "grouped" else None
    rows = 2000 if policy else 300
    assert sum(drift(make(rng, rows), make(rng, rows), policy).blocks for _ in range(10)) <= 2


def test_a_significant_shift_that_is_not_material_passes(rng):
    result = drift(normal(rng, 1_000_000), normal(rng, 1_000_000, 0.02))
    assert result.status == "pass"
    assert result.p_value < 1e-6


def test_a_large_shift_that_is_not_significant_is_noted():
    result = drift(frame(x=range(100)), frame(x=range(15, 115)))
    assert (result.status, result.cautions) == ("pass", ["not_significant"])
    assert "'x'" in result.message


def test_too_few_rows_are_inconclusive_unless_the_drift_is_plain(rng):
    result = drift(normal(rng, 20), normal(rng, 20))
    assert result.status == "inconclusive"
    assert "41" in result.advice
    assert drift(normal(rng, 20), normal(rng, 20, 10)).status == "fail"


@pytest.mark.parametrize(("same", "other"), [("x", "y"), (1.5, 2.5), (True, False)])
def test_a_constant_column(same, other):
    assert drift(frame(c=[same] * 200), frame(c=[same] * 200)).status == "pass"
    assert drift(frame(c=[same] * 200), frame(c=[other] * 200)).value == 1


@pytest.mark.parametrize("kept", [100, 0])
@pytest.mark.parametrize("cells", [np.arange(ROWS) % 10 / 3, [f"note {i}" for i in range(ROWS)]])
def test_a_column_that_goes_missing_drifts(cells, kept):
    dev = frame(x=cells)
    result = drift(dev, dev.select(pl.when(pl.int_range(ROWS) < kept).then("x")))
    assert failing(result) == ["x"]
    assert f"missing values went from 0% to {100 - kept // 10}%" in result.message


def test_absent_and_retyped_columns_fail(rng):
    dev = normal(rng, gone=rng.random(ROWS), size=rng.integers(1, 4, ROWS), code=range(ROWS))
    test = normal(rng, new=rng.random(ROWS), size=rng.choice(["S", "M"], ROWS), code=dev["code"])
    details = by_name(drift(dev, test.cast({"code": pl.String})))
    assert {name: d.message for name, d in details.items() if d.status == "fail"} == {
        "gone": "absent from test.",
        "new": "absent from dev.",
        "size": "changed type: numbers in dev, but text in test.",
        "code": "changed type: numbers in dev, but text in test.",
    }


def test_dates_drift_and_are_shown_as_dates(write):
    days = [dt.date(2024, 1, 1) + dt.timedelta(day) for day in range(201)]
    later = frame(day=[(day + dt.timedelta(100)).strftime("%d/%m/%Y") for day in days])
    result = drift(write("dev.parquet", frame(day=days)), write("test.csv", later))
    assert "the median rose from 2024-04-10 to 2024-07-19" in result.message


def test_what_is_skipped_is_listed(rng):
    def table(start):
        numbers = np.arange(start, start + ROWS)
        text = [f"review number {n}" for n in numbers]
        return normal(rng, id=numbers, at=numbers, order_id=numbers, text=text, source=numbers)

    policy = {"columns": {"time": "at"}}
    verdict = verdict_on("drift", table(0), table(ROWS), policy, ignore="source")
    skipped = {d.name for d in verdict.rules[0].details if d.status == "waived"}
    assert verdict.passed
    assert skipped == {"id", "at", "order_id", "text", "source"}
    assert all(repr(name) in " ".join(verdict.notes) for name in skipped)


def test_nothing_compared_is_not_a_pass(rng):
    dev = frame(id=range(ROWS), text=[f"review {n}" for n in range(ROWS)])
    assert drift(dev, dev).status == "inconclusive"
    both = dev.with_columns(x=rng.random(ROWS))
    assert drift(both, both).status == "pass"
    assert drift(both, both, columns=["x", "text"]).status == "inconclusive"


def test_categories_that_turn_into_unique_text_are_not_skipped(rng):
    dev = normal(rng, plan=rng.choice(["a", "b"], ROWS))
    assert failing(drift(dev, normal(rng, plan=[f"p{n}" for n in range(ROWS)]))) == ["plan"]


def test_columns_and_categorical_choose_what_is_compared_and_how(rng):
    dev = normal(rng, store=rng.integers(0, 4, ROWS))
    test = normal(rng, mean=3, store=np.where(rng.random(ROWS) < 0.05, 9, dev["store"]))
    assert drift(dev, test, columns="store").status == "pass"
    assert "'9' appeared" in drift(dev, test, columns="store", categorical="store").message
    assert "Did you mean 'store'?" in refused(drift, dev, test, columns="stor")


def test_the_same_rows_saved_in_other_ways_do_not_drift(rng, write):
    table = frame(
        third=rng.integers(0, 4, ROWS) / 3,
        tenth=(rng.integers(0, 4, ROWS) / 10).astype(np.float32),
        flag=rng.random(ROWS) < 0.5,
        count=rng.integers(0, 3, ROWS),
        plan=pl.Series(rng.choice(["a", "b", ""], ROWS)).replace("", None),
        price=pl.Series(rng.random(ROWS).round(2) * (np.arange(ROWS) % 9 > 0)).replace(0, None),
    )
    saved = table.with_columns(pl.col("count").cast(pl.Float64), pl.col("tenth").cast(pl.String))
    text = saved.rename(str.upper).write_csv(
        separator=";", decimal_comma=True, float_precision=6, null_value="NA"
    )
    result = drift(write("dev.parquet", table), write("test.csv", text), joint=False)
    assert {d.name: d.value for d in result.details} == dict.fromkeys(table.columns, 0)


def test_a_marker_among_numbers_is_a_gap(rng):
    cells = [str(x) for x in rng.random(ROWS)]
    result = drift(frame(x=cells), frame(x=["?"] * 300 + cells[300:]))
    assert "missing values went from 0% to 30%" in result.message


def test_amounts_of_money_are_numbers(rng):
    dev, test = (frame(x=[f"${x:,.2f}" for x in rng.normal(m, 99, ROWS)]) for m in (1000, 1200))
    assert "the median rose" in drift(dev, test).message


def test_infinite_values_are_compared(rng):
    test = frame(x=np.where(rng.random(ROWS) < 0.6, np.inf, 1.0), y=rng.random(ROWS))
    assert failing(drift(normal(rng, y=rng.random(ROWS)), test)) == ["x"]


def test_the_fields_of_records_are_columns(rng):
    dev, test = (
        normal(rng, mean=m, y=rng.random(ROWS)).select(row=pl.struct("x", "y")) for m in (0, 1)
    )
    assert failing(drift(dev, test)) == ["row.x"]
    assert drift(dev, test, ignore="row.x").status == "pass"
    assert drift(dev, test, columns="row.y").status == "pass"


@pytest.mark.parametrize("policy", [None, GROUPED])
def test_the_order_of_rows_changes_nothing(rng, policy):
    dev, test = (simulated.grouped(rng, 600) for _ in range(2))
    shuffled = (each.sample(fraction=1, shuffle=True, seed=1) for each in (dev, test))
    assert drift(*shuffled, policy) == drift(dev, test, policy)


def test_grouped_rows_are_not_taken_for_independent_ones(rng):
    def users(count, shift=0.0):
        user = np.repeat(np.arange(count), 40)
        return frame(user=user, x=rng.normal(shift, 1, count)[user])

    dev, test = users(60), users(60, 0.2)
    assert drift(dev, test, ignore="user").status == "fail"
    assert drift(dev, test, GROUPED).status == "pass"
    assert drift(users(300), users(300, 0.6), GROUPED).status == "fail"
    for count in (4, 6, 25):
        assert drift(users(count), users(count), GROUPED).status == "inconclusive"


def test_a_column_that_varies_by_row_does_not_vouch_for_one_that_varies_by_group(rng):
    user = np.repeat(np.arange(6), 300)
    dev, test = (normal(rng, len(user), user=user, size=user + shift) for shift in (0, 3))
    result = drift(dev, test, GROUPED)
    assert (result.status, "'size'" in result.message) == ("inconclusive", True)
    assert drift(dev, test, GROUPED, ignore="size").status == "pass"


@pytest.mark.parametrize("policy", [None, GROUPED])
def test_the_candidates_scores_are_compared_beside_the_datasets(rng, policy):
    dev, test = (normal(rng, id=range(ROWS), user=np.arange(ROWS) // 5) for _ in range(2))
    scores = {
        split: frame(id=rng.permutation(ROWS), p=rng.beta(2, b, ROWS))
        for split, b in (("dev", 2), ("test", 5))
    }
    candidate = {"name": "m", "predictions": scores, "columns": {"score": "p"}}
    assert failing(drift(dev, test, policy, candidate)) == ["p"]
    assert drift(dev, test, policy, candidate, ignore="p").status == "pass"
    assert drift(dev, test, policy, candidate, columns="x").status == "pass"


def test_classes_are_categories_whatever_their_names(rng):
    dev = frame(label=rng.integers(0, 30, 5000))
    test = frame(label=np.where(dev["label"] == 7, 8, dev["label"]))
    for policy in ({"task": "multiclass"}, None):
        assert "'7' disappeared" in drift(dev, test, policy).message


def test_a_split_with_no_table_is_an_error(rng):
    policy = {"distribution": [{"check": "drift", "between": ["dev", "test"]}]}
    for candidate in (normal(rng), None):
        assert "no table for the split 'dev'" in refused(gatekeeper.check, candidate, policy)


class TestJoint:
    def test_dependence_that_has_no_correlation(self, rng):
        x = rng.normal(size=3000)
        dev = frame(x=x, y=x**2 + rng.normal(0, 0.3, 3000))
        result = drift(dev, dev.with_columns(pl.col("y").shuffle(0)))
        assert failing(result) == ["joint"]
        assert "between 'x' and 'y'" in result.message

    def test_dependence_between_categories(self, rng):
        dev = frame(a=rng.choice(list("xyz"), ROWS)).with_columns(b="a")
        assert failing(drift(dev, dev.with_columns(pl.col("b").shuffle(0)))) == ["joint"]

    @pytest.mark.parametrize(
        ("change", "status"),
        [(lambda e: e, "pass"), (lambda e: e + 0.1, "fail"), (lambda e: e * 1.1, "fail")],
    )
    def test_embeddings(self, rng, change, status):
        dev, test = rng.normal(size=(2, ROWS, 64))
        result = drift(frame(embedding=dev), frame(embedding=change(test)))
        assert (result.status, by_name(result)["joint"].status) == (status, status)

    def test_embeddings_as_text_with_gaps(self, rng, write):
        dev, test = (
            frame(n=[1] * 400, e=[None, *map(json.dumps, rng.normal(m, 1, (399, 8)).tolist())])
            for m in (0, 0.5)
        )
        assert failing(drift(write("dev.csv", dev), write("test.csv", test))) == ["joint"]

    def test_embeddings_of_another_length_or_with_no_joint_test(self, rng):
        dev = frame(x=rng.random(200), e=rng.normal(size=(200, 8)))
        test = dev.with_columns(e=rng.normal(size=(200, 6)))
        assert "lists of 8 numbers in dev, but lists of 6" in drift(dev, test).message
        assert drift(dev, dev, joint=False).status == "inconclusive"


class TestPlugins:
    SOURCE = """
        from gatekeeper.api import TwoSampleTest, Undefined, hookimpl

        def fixed(first, second, *, p: float = 0.5):
            return p

        def silent(first, second):
            raise Undefined("it needs more rows")

        @hookimpl
        def gatekeeper_two_sample_tests():
            return [
                TwoSampleTest("fixed", fixed),
                TwoSampleTest("silent", silent),
                TwoSampleTest("nan", lambda first: float("nan")),
                TwoSampleTest("crash", lambda first: 1 / 0),
            ]
    """

    @pytest.fixture
    def run(self, rng, write):
        plugins = {"plugins": write("mine.py", self.SOURCE)}
        return lambda policy=None, **keys: drift(
            normal(rng), normal(rng, mean=1), plugins | (policy or {}), **keys
        )

    def test_built_in_tests_are_chosen_by_name(self, rng):
        dev = normal(rng, plan=rng.choice(["a", "b"], ROWS))
        details = by_name(drift(dev, dev, test=["mann_whitney", "g_test"]))
        assert (details["x"].test, details["plan"].test) == ("mann_whitney", "g_test")

    def test_a_plugin_decides_significance(self, run):
        assert run(test="fixed").status == "pass"
        assert run(test="fixed", options={"p": 0.001}).status == "fail"

    @pytest.mark.parametrize("name", ["silent", "nan"])
    def test_no_answer_is_not_a_pass(self, run, name):
        assert run(test=name).status == "inconclusive"

    def test_faults_name_the_plugin(self, run):
        assert "plugin 'mine'" in refused(run, test="crash")
        assert "not a p-value" in refused(run, test="fixed", options={"p": 2})
        assert "assumes independent rows" in refused(run, GROUPED, test="fixed")
        assert "Did you mean 'fixed'?" in refused(run, test="fixd")
