import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn import metrics

import gatekeeper
from benchmarks.explain import worlds
from gatekeeper.cli.commands import cli
from gatekeeper.report.formats import render
from gatekeeper.stats.segments.bins import Nominal, Ordered
from gatekeeper.stats.segments.tables import sum_by_pair

N = 3000
YOUNG_RENTERS = "age < 25 and housing = 'rent'"


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def people(rng, **more):
    housing = rng.choice(["rent", "own", "free"], N)
    columns = {"age": rng.integers(18, 70, N), "housing": housing, "income": rng.lognormal(size=N)}
    return pl.DataFrame({"id": np.arange(N) + 100, **columns, **more})


def broken(rng, data, mask, **policy):
    """The same model twice, except that the candidate is wrong on all of `mask`."""
    _, policy, baseline = worlds.classify(rng, data, 0.9, 0.9, **policy)
    wrong = 1 - policy["datasets"]["test"]["label"].to_numpy()
    guesses = np.where(mask, wrong, baseline["prediction"].to_numpy())
    return baseline.with_columns(prediction=guesses), policy, baseline


def renters(rng, **policy):
    data = people(rng)
    return broken(rng, data, worlds.select(data, YOUNG_RENTERS), **policy)


def with_rule(policy, **rule):
    return {k: v for k, v in policy.items() if k != "optimize"} | {"satisfice": [rule]}


def code_of(call, *args, **kwargs):
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        call(*args, **kwargs)
    return caught.value.faults[0].code


def test_counts_rows_and_figures_are_those_of_the_tables(rng):
    data = people(rng, w=rng.uniform(1, 3, N))
    mask = worlds.select(data, YOUNG_RENTERS)
    candidate, policy, baseline = worlds.classify(
        rng, data, np.where(mask, 0.1, 0.95), 0.9, columns={"weight": "w"}
    )
    found = gatekeeper.explain(candidate.sample(fraction=1, shuffle=True, seed=1), policy, baseline)
    y, ours, theirs = (
        s.to_numpy()
        for s in (
            policy["datasets"]["test"]["label"],
            candidate["prediction"],
            baseline["prediction"],
        )
    )
    regressed = set(data["id"].filter((ours != y) & (theirs == y)))
    assert (found.regressed, found.improved) == (
        len(regressed),
        ((ours == y) & (theirs != y)).sum(),
    )
    assert {row["id"] for row in found.rows} < regressed
    assert set(found.table.filter(change="regressed")["id"]) == regressed
    [segment] = found.segments
    assert (segment.where, segment.rows) == (YOUNG_RENTERS, mask.sum())
    weight = data["w"].to_numpy()[mask]
    assert [segment.value, segment.baseline_value] == pytest.approx(
        [metrics.accuracy_score(y[mask], p[mask], sample_weight=weight) for p in (ours, theirs)]
    )
    assert segment.difference_interval[1] < 0


START = datetime(2024, 1, 1, tzinfo=UTC)
AWKWARD = {
    'loan "amount", net': [-1e-7, 0.1, 2.5e20],
    "select": ["it's", 'a "b"', "back\\slash"],
    "a.* ^$": ["x -- y", "two\nlines", "%"],
    "null": [True, False, None],
    "größe": ["2024-01-31", "soon", "later"],
    "a.b": [None, "NA", "x"],
    "Order": pl.Series([0.1, 0.2, None], dtype=pl.Float32),
    "date": [START, START + timedelta(hours=5, microseconds=7), None],
    "zip": ["007", "010", "020"],
    "day": ["31/01/2024", "01/02/2024", "13/02/2024"],
    "ratio": [float("inf"), 1.0, float("nan")],
}


@pytest.mark.parametrize("name", AWKWARD)
def test_a_rule_selects_exactly_the_rows_of_a_segment(name, rng):
    codes = np.arange(600) % 3
    data = pl.DataFrame({"id": np.arange(600), name: pl.Series(AWKWARD[name]).gather(codes)})
    for code in range(3):
        if name == "ratio" and code < 2:
            continue  # no edge is infinite
        candidate, policy, baseline = broken(rng, data, codes == code)
        [segment] = gatekeeper.explain(candidate, policy, baseline).segments
        rule = with_rule(policy, metric="accuracy", min=0.5, where=segment.where)
        [result] = gatekeeper.check(candidate, rule, baseline).rules
        assert (segment.rows, result.rows, result.value) == (200, 200, 0), segment.where


def test_bands_lists_and_separate_segments_are_each_found_once(rng):
    data = people(rng, shop=rng.choice(list("abcdefghijkl"), N))
    wanted = {"age >= 40 and age < 44", "shop in ('c', 'h')"}
    mask = worlds.select(data, " or ".join(wanted))
    assert {s.where for s in gatekeeper.explain(*broken(rng, data, mask)).segments} == wanted


def test_rows_in_time_still_have_their_segment(rng):
    data = people(rng, day=np.datetime64("2024-01-01") + np.arange(N) // 10)
    mask = worlds.select(data, YOUNG_RENTERS)
    found = gatekeeper.explain(*broken(rng, data, mask, columns={"time": "day"}))
    assert ("day" in found.columns, found.segments[0].where) == (True, YOUNG_RENTERS)


def test_a_loss_that_is_everywhere_has_no_place(rng):
    assert gatekeeper.explain(*worlds.classify(rng, people(rng), 0.7, 0.9)).segments == []


@pytest.mark.parametrize("world", [worlds.equal_in_groups, worlds.equal_regressors])
def test_noise_names_no_segment(world, rng):
    assert gatekeeper.explain(*world(rng, 2000)).segments == []


def test_a_planted_segment_comes_first_although_the_candidate_is_better(rng):
    found = gatekeeper.explain(*worlds.plant(rng, 50_000, worlds.PLANTED["two categories"]))
    assert found.value > found.baseline_value
    assert found.segments[0].where == worlds.PLANTED["two categories"]


def test_regression_and_marks_and_a_lone_model(rng):
    data = people(rng, label=rng.normal(size=N))
    errors = rng.normal(size=(2, N))
    errors[0] += 6 * worlds.select(data, YOUNG_RENTERS)
    ours, theirs = (data.select("id", prediction=data["label"] + e) for e in errors)
    policy = {"task": "regression", "datasets": {"test": data}, "optimize": {"metric": "mae"}}
    found, harm = gatekeeper.explain(ours, policy, theirs), abs(errors[0]) - abs(errors[1])
    assert (found.regressed, found.rows[0]["id"]) == ((harm > 0).sum(), 100 + harm.argmax())
    alone = gatekeeper.explain(ours, policy)
    assert (alone.regressed, alone.segments[0].baseline_value) == (None, None)
    ours, theirs = (data.drop("label").with_columns(cost=abs(e)) for e in errors)
    rule = {"metric": "mean", "options": {"column": "cost", "better": "lower"}}
    marked = gatekeeper.explain(ours, {"task": "per_example", "optimize": rule}, theirs)
    assert marked.regressed == found.regressed
    assert {each.segments[0].where for each in (found, alone, marked)} == {YOUNG_RENTERS}


def test_a_missing_mark_that_counts_as_the_worst_is_a_regression(rng):
    data = people(rng)
    mask = worlds.select(data, YOUNG_RENTERS)
    ours = data.with_columns(score=np.where(mask, np.nan, 1.0)).fill_nan(None)
    rule = {"metric": "mean", "options": {"bounds": [0, 1], "better": "higher"}}
    policy = {"task": "per_example", "missing": "worst", "optimize": rule}
    found = gatekeeper.explain(ours, policy, data.with_columns(score=1.0))
    assert (found.regressed, found.segments[0].where) == (mask.sum(), YOUNG_RENTERS)
    flips = {"task": "per_example", "satisfice": [{"metric": "negative_flip_rate", "max": 0.5}]}
    [rule] = gatekeeper.check(ours.fill_null(0), flips, data.with_columns(score=1.0)).rules
    assert (rule.changes.regressed, rule.changes.improved) == (mask.sum(), 0)


def test_a_block_on_negative_flips_names_a_place(rng):
    candidate, policy, baseline = renters(rng)
    policy = with_rule(policy, metric="negative_flip_rate", max="2%")
    [rule] = gatekeeper.check(candidate, policy, baseline).rules
    assert rule.changes.regressed == round(rule.value * N)
    assert YOUNG_RENTERS in rule.advice


def test_a_model_that_is_too_good_is_not_told_where_it_is_worse(rng):
    candidate, policy, baseline = renters(rng)
    for limit, searched in (({"max": 0.5}, False), ({"min": 0.99}, True)):
        limited = with_rule(policy, metric="accuracy", **limit)
        [rule] = gatekeeper.check(candidate, limited, baseline).rules
        assert (rule.status, bool(rule.segments)) == ("fail", searched)


def test_labels_ids_and_a_models_own_columns_make_no_segments(rng):
    candidate, policy, baseline = renters(rng)
    data = policy["datasets"]["test"].with_columns(outcome="label", customer_id="id")
    own = candidate.with_columns(doubt=rng.random(N))
    plain = ["age", "housing", "income"]
    assert gatekeeper.explain(own, policy | {"datasets": {"test": data}}, baseline).columns == plain
    del policy["datasets"]
    own, baseline = (each.join(data, on="id") for each in (own, baseline))
    assert gatekeeper.explain(own, policy, baseline).columns == plain
    assert gatekeeper.explain(own, policy, baseline, by="label").columns == ["label"]


@pytest.mark.parametrize("form", ["text", "markdown", "junit", "github", "html", "json"])
def test_every_report_of_a_block_has_the_counts_and_the_place(form, rng):
    verdict = gatekeeper.check(*renters(rng))
    [rule] = verdict.rules
    assert YOUNG_RENTERS in rule.advice
    shown = " ".join(render(verdict, form).split())
    count = rule.changes.regressed
    assert (f'"regressed": {count}' if form == "json" else f"{count} rows went from") in shown
    assert "25 and housing" in shown


def test_a_pass_has_the_counts_and_searches_nothing(rng):
    candidate, policy, baseline = renters(rng)
    [rule] = gatekeeper.check(baseline, policy, candidate).rules
    assert (rule.status, rule.changes.regressed, rule.segments) == ("pass", 0, [])
    assert rule.changes.improved > 0


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({"metric": "accuracy", "max_regression": 0.1}, "fail"),
        ({"metric": "recall", "max_regression": "10%"}, "fail"),
        ({"metric": "negative_flip_rate", "max": "10%"}, "fail"),
        ({"metric": "f1", "min": 0.7}, "fail"),
        ({"metric": "accuracy", "min": 0.7, "where": "age < 40 -- young"}, "fail"),
        ({"metric": "accuracy", "min": 0.7, "where": "age > 30 or housing = 'own'"}, "pass"),
        ({"metric": "accuracy", "max_regression": 0.3, "min_rows": 1000}, "pass"),
        ({"metric": "accuracy", "min": 0.95}, "fail"),
        ({"metric": "accuracy", "min": 0.5, "where": "id < 110"}, "inconclusive"),
    ],
)
def test_any_segment(keys, status, rng):
    candidate, policy, baseline = renters(rng)
    policy = with_rule(policy, per="any_segment", **keys)
    [rule] = gatekeeper.check(candidate, policy, baseline).rules
    assert rule.status == status
    assert bool(rule.segments) == (status == "fail")
    assert all(YOUNG_RENTERS in each.where for each in rule.segments)


def test_any_segment_refuses_what_it_cannot_check(rng):
    candidate, policy, baseline = renters(rng)
    rule = {"metric": "accuracy", "min": 0.5, "per": "any_segment"}
    for more in ({"evidence": "proven"}, {"per": ["any_segment", "age"]}, {"max_gap": 0.1}):
        unfit = with_rule(policy, **rule | more)
        assert code_of(gatekeeper.check, candidate, unfit, baseline) == "invalid_rule"
    policy["datasets"]["test"] = policy["datasets"]["test"].select("id", "label")
    bare = with_rule(policy, **rule)
    assert code_of(gatekeeper.check, candidate, bare, baseline) == "no_segment_columns"


def test_the_command_compares_with_the_champion_and_counts_the_look(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    candidate, policy, baseline = renters(rng)
    policy["datasets"]["test"].write_csv("test.csv")
    (tmp_path / "p.json").write_text(json.dumps(policy | {"datasets": {"test": "test.csv"}}))
    for name, table in (("old", baseline), ("new", candidate)):
        table.write_csv(f"{name}.csv")
        manifest = {"name": "risk", "version": name, "predictions": {"test": f"{name}.csv"}}
        (tmp_path / f"{name}.json").write_text(json.dumps(manifest))
    assert gatekeeper.promote("old.json", "p.json", "trivial", ledger="l.db")

    def explain(*more):
        words = ["explain", "new.json", "--policy", "p.json", "--baseline", "ledger", "--ledger"]
        return CliRunner().invoke(cli, [*words, "l.db", *more])

    found = json.loads(explain("--format", "json", "--out", "rows.csv").stdout)
    assert found["segments"][0]["where"] == YOUNG_RENTERS
    assert pl.read_csv("rows.csv").height == found["regressed"] + found["improved"]
    assert YOUNG_RENTERS in explain().stdout
    assert explain("--out", "test.csv").exception.faults[0].code == "output_is_input"
    assert explain("--on", "live").exception.faults[0].code == "held_out_split"
    [use] = gatekeeper.check("old.json", "p.json", "ledger", ledger="l.db").test_uses
    assert use.count == 2


def test_shares_add_up_to_at_most_one_and_packed_tables_are_the_plain_ones(rng):
    values = np.where(rng.random(N) < 0.1, np.nan, rng.normal(size=N))
    columns = [Ordered("a", values), Ordered("b", rng.integers(0, 4, N) * 1.0)]
    columns += [Nominal(str(k), rng.integers(-1, k, N), range(k)) for k in (2, 5, 60)]
    for column in columns[:2]:
        assert np.exp(column._list_ranges(np.arange(column.size))[2]).sum() <= 1
    amount = rng.normal(size=N)
    tables = sum_by_pair(columns, [amount])
    assert len(tables) == 10
    for (i, j), table in tables.items():
        plain = np.zeros(table.shape[1:])
        np.add.at(plain, (columns[i].coarse, columns[j].coarse), amount)
        assert table[0] == pytest.approx(plain)


def test_a_large_table_is_searched_for_only_two_metrics(rng, monkeypatch):
    candidate, policy, baseline = renters(rng)
    rules = [{"metric": name, "max_regression": 0} for name in ("accuracy", "recall", "f1")]
    policy = with_rule(policy) | {"satisfice": [*rules, rules[0] | {"max_regression": 0.001}]}

    def searched():
        verdict = gatekeeper.check(candidate, policy, baseline)
        return [rule.segments[0].metric if rule.segments else None for rule in verdict.rules]

    assert searched() == ["accuracy", "recall", "f1", "accuracy"]
    monkeypatch.setattr("gatekeeper.rules.metric.explain._MOST_ROWS", N)
    assert searched() == ["accuracy", "recall", None, "accuracy"]


@pytest.mark.parametrize("scale", [1e-320, 1, 1e300])
def test_each_value_lies_in_the_bin_between_its_edges(rng, scale):
    drawn = [rng.normal(size=N), rng.lognormal(0, 3, N), rng.integers(5, size=N), np.ones(N)]
    for values in drawn:
        values = np.append(values * scale, [np.nan, np.inf, -np.inf])
        column = Ordered("x", values)
        assert (column.fine == np.append(column.edges, np.nan).searchsorted(values, "right")).all()


def test_advice_names_the_metric_of_a_segment_that_is_not_the_rules_own(rng):
    candidate, policy, baseline = renters(rng)
    positive = policy["datasets"]["test"]["label"] == 1
    candidate = candidate.with_columns(
        prediction=baseline["prediction"].zip_with(positive, candidate["prediction"])
    )
    policy = with_rule(policy, metric="recall", min_improvement=0.01)
    [rule] = gatekeeper.check(candidate, policy, baseline).rules
    assert rule.segments[0].metric == "accuracy"
    assert "accuracy" in rule.advice
