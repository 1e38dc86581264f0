"""What the reports say must be true, whichever format says it."""

import numpy as np
import polars as pl
import pytest

import gatekeeper
from gatekeeper.common.formatting import figure, span, write_limit
from gatekeeper.report import standings, summary
from gatekeeper.results.verdict import Verdict
from tests.helpers import frame
from tests.reports.cases import as_read, scored
from tests.selection.builders import on_folds


def answers(rng, accuracies, rows=60):
    right = rng.random((len(accuracies), rows)) < np.asarray(accuracies)[:, None]
    task = np.repeat([f"task{n:02}" for n in range(len(accuracies))], rows)
    label = np.arange(right.size) % 2
    prediction = np.where(right.ravel(), label, 1 - label)
    return frame(id=range(right.size), task=task, label=label, prediction=prediction)


def sliced(new, old, **rule):
    return gatekeeper.check(new, {"task": "binary", "satisfice": [{"per": "task", **rule}]}, old)


@pytest.mark.parametrize("evidence", ["observed", "proven", "unrefuted"])
@pytest.mark.parametrize(
    ("rule", "badness"),
    [
        ({"metric": "accuracy", "min": 0.7}, lambda d: -d.value),
        ({"metric": "false_positive_rate", "max": 0.3}, lambda d: d.value),
        ({"metric": "accuracy", "min": 0.6, "max": 0.8}, lambda d: abs(d.value - 0.7)),
        ({"metric": "accuracy", "max_regression": 0.02}, lambda d: -d.difference),
        ({"metric": "false_positive_rate", "max_regression": 0.02}, lambda d: d.difference),
        ({"metric": "false_positive_rate", "min_improvement": 0}, lambda d: d.difference),
        ({"metric": "accuracy", "min_ratio": 0.95}, lambda d: -d.value),
    ],
)
def test_no_slice_left_out_is_worse_than_one_shown(rule, badness, evidence):
    rng, statuses = np.random.default_rng(3), ["pass", "inconclusive", "fail"]
    new, old = (answers(rng, rng.uniform(0.5, 0.95, 30)) for _ in range(2))
    [found] = sliced(new, old, evidence=evidence, **rule).rules
    older = [each.model_copy(update={"headroom": None}) for each in found.details]
    for details in [found.details] if "min_ratio" in rule else [found.details, older]:
        ranks = {d.name: (statuses.index(d.status), round(badness(d), 9)) for d in details}
        for most in (1, 12, 20):
            worst = summary.worst_details(found.model_copy(update={"details": details}), most)
            assert [ranks[d.name] for d in worst] == sorted(ranks.values(), reverse=True)[:most]


@pytest.mark.parametrize("format_name", ["markdown", "junit", "html"])
def test_slices_that_fell_are_shown_although_they_pass(format_name):
    rng = np.random.default_rng(0)
    new, old = answers(rng, [0.7] * 118 + [0.4] * 2, 20), answers(rng, [0.7] * 120, 20)
    verdict = sliced(new, old, metric="accuracy", max_regression=0.02, evidence="unrefuted")
    fell = sorted(verdict.rules[0].details, key=lambda each: each.difference)[:5]
    assert verdict.passed
    shown = as_read(verdict, format_name)
    assert all(each.name in shown for each in fell)


@pytest.mark.parametrize("metric", ["precision", "roc_auc"])
@pytest.mark.parametrize("columns", [{}, {"weight": "w"}])
def test_each_class_has_its_own_row_count(metric, columns):
    rng = np.random.default_rng(0)
    label, shares = rng.choice(list("abc"), 300, p=[0.6, 0.3, 0.1]), rng.dirichlet([1] * 3, 300)
    table = frame(label=label, w=rng.uniform(1, 2, 300), part=rng.choice(list("xy"), 300))
    table = table.hstack(pl.DataFrame(shares, schema=list("abc")))
    rule = {"metric": metric, "min": 0, "per": ["class", "part"]}
    policy = {"task": "multiclass", "columns": columns | {"class_scores": list("abc")}}
    verdict = gatekeeper.check(table, policy | {"satisfice": [rule]})
    headings, *rows = summary.detail_cells(verdict, verdict.rules[0], 20)
    counts = table.group_by("label", "part").len().rows()
    assert {row[1]: int(row[headings.index("rows")]) for row in rows} == {
        f"class={name}, part={part}": count for name, part, count in counts
    }


def test_an_earlier_split_is_not_called_the_baseline():
    model = {"name": "m", "predictions": {"dev": scored(seed=1), "test": scored(seed=2)}}
    rule = {"metric": "accuracy", "max_drop": 0.2, "splits": ["dev", "test"]}
    verdict = gatekeeper.check(model, {"task": "binary", "generalization": rule})
    headings, row = summary.rule_cells(verdict, 9)
    assert "baseline" not in headings
    assert "dev" in row[-1]
    assert verdict.rules[0].baseline_value is not None


def test_a_drift_row_that_passes_does_not_say_that_something_changed():
    rng = np.random.default_rng(0)
    tables = {s: pl.DataFrame(rng.normal(size=(500, 2)), list("xy")) for s in ("dev", "test")}
    rule = {"check": "drift", "between": ["dev", "test"]}
    verdict = gatekeeper.check(None, {"datasets": tables, "distribution": [rule]})
    details = verdict.rules[0].details
    assert {each.name for each in details} == {"x", "y", "joint"}
    assert all(d.message.startswith("no drift") and "changed" not in d.message for d in details)
    assert not verdict.notes


def test_only_an_equal_score_is_tied_and_a_win_by_name_is_told():
    best, lower = [0.9, 0.5, 0.9, 0.6], [0.3, 0.7, 0.4, 0.7]
    policy = {"optimize": {"metric": "accuracy", "split": "folds", "min": 0}}
    models = [on_folds("b", best), on_folds("a", best), on_folds("c", lower)]
    found = gatekeeper.select(models, policy)
    headings, *rows = standings.cells(found)
    marks = [row[headings.index("standing")] for row in rows]
    assert marks == ["leader", "tied", "not proven worse"]
    for format_name in ("text", "markdown", "junit", "html"):
        assert "its name sorts first" in " ".join(as_read(found, format_name).split())
    assert "sorts first" not in " ".join(gatekeeper.select(models[1:], policy).notes)


def test_ordinary_amounts_have_no_exponent():
    assert span((-213.4, 999.7), digits=2, signed=True) == "[-213, +999.7]"
    assert (figure(25273532416), write_limit(125000)) == ("25,273,532,416", "125000")
    for value in 10 ** np.random.default_rng(0).uniform(-4, 14, 2000):
        written = figure(-value, digits=2)
        assert "e" not in written
        assert float(written.replace(",", "")) == pytest.approx(-value, rel=0.05)


def test_a_machines_memory_is_in_units():
    verdict = Verdict(verdict="pass", machine={"memory": 25273532416, "cores": 2})
    assert summary.describe_machine(verdict) == {"memory": "23.5GiB", "cores": "2"}


@pytest.mark.parametrize(
    ("rule", "needs", "rank"),
    [
        ({"min": 0.3}, "worst slice: >= 0.3", 0),
        ({"min": 0.3, "min_share": 0.5}, "deciding slice: >= 0.3", 2),
        ({"max_gap": 0.9}, "gap <= 0.9", None),
    ],
)
def test_a_sliced_rule_s_row_says_whose_figures_it_has(rule, needs, rank):
    table = answers(np.random.default_rng(0), [0.9, 0.5, 0.8, 0.65], 200)
    verdict = sliced(table, None, metric="accuracy", **rule)
    headings, row = summary.rule_cells(verdict, 9)
    assert row[-1] == needs
    if rank is not None:
        right = table.group_by("task").agg((pl.col("label") == pl.col("prediction")).mean())
        assert float(row[headings.index("value")]) == sorted(right["label"])[rank]


def test_a_slice_that_misses_an_unrefuted_rule_and_passes_is_named():
    old = answers(np.random.default_rng(0), [1] * 6)
    wrong = pl.col("id").is_in([60, 61, 62, 180, 181, 182, 183])
    new = old.with_columns(prediction=pl.when(wrong).then(1 - pl.col("label")).otherwise("label"))
    verdict = sliced(new, old, metric="accuracy", max_regression=0.02, evidence="unrefuted")
    [rule] = verdict.rules
    assert rule.status == "pass" and "'task03', 'task01'," in rule.message
    rows = summary.detail_cells(verdict, rule, 6)[1:]
    assert [row[1] for row in rows if "chance" in row[-1]] == ["task03", "task01"]


def test_a_message_tells_long_names_apart():
    rows = answers(np.random.default_rng(0), [0.2, 0.2, 1])
    rows = rows.with_columns(task="a long name " * 9 + pl.col("task"))
    [rule] = sliced(rows, None, metric="accuracy", min=0.9).rules
    assert "task00'" in rule.message and "task01'" in rule.message


def test_a_rehearsal_says_so_in_its_headline():
    model = {"name": "m", "predictions": {"dev": scored(300, 2, 0), "test": scored(300, 2, 1)}}
    policy = {"task": "binary", "satisfice": [{"metric": "accuracy", "min": 0.1}]}
    real, rehearsal = (gatekeeper.check(model, policy, on=on) for on in (None, "dev"))
    assert (real.rehearsed_on, rehearsal.rehearsed_on) == (None, "dev")
    assert summary.headline(rehearsal) == f"{summary.headline(real)}, in a rehearsal on dev"


def test_rules_on_one_column_count_its_changed_rows_once():
    rng = np.random.default_rng(0)
    new, old = (frame(id=range(99), a=rng.random(99), b=rng.random(99)) for _ in range(2))
    rules = [
        {"id": f"r{at}", "metric": "mean", "max_regression": 1}
        | {"options": {"column": column, "better": "higher"}}
        for at, column in enumerate("aab")
    ]
    verdict = gatekeeper.check(new, {"task": "per_example", "satisfice": rules}, old)
    assert [each.split(", ")[1] for each in summary.describe_changes(verdict)] == [
        "for r0",
        "for r2",
    ]
