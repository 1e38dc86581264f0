"""What must hold for every built-in metric, in every task that it serves."""

import polars as pl
import pytest

from tests.metrics.cases import BUILT_IN, CLASSES, result_of, table_for

EVERY = [
    (name, task)
    for name, metric in BUILT_IN.items()
    for task in metric.tasks
    if not metric.sees_baseline
]
FIGURES = ("value", "interval", "difference", "difference_interval", "p_value")
NO_WEIGHTS = ("silhouette", "adjusted_rand")
every_metric = pytest.mark.parametrize(("name", "task"), EVERY)


def pair(task):
    return table_for(task, 1), table_for(task, 1, model=1)


def figures(name, task, tables, **more):
    return result_of(name, task, *tables, resamples=50, **more)


def assert_same(first, second, names=FIGURES):
    for name in names:
        ours, theirs = getattr(first, name), getattr(second, name)
        assert ours == (theirs and pytest.approx(theirs, rel=1e-6, abs=1e-9)), name


@every_metric
def test_the_interval_holds_the_value_and_has_width(name, task):
    found = figures(name, task, pair(task))
    if not BUILT_IN[name].interval:
        assert found.interval is None
        return
    assert found.interval[0] <= found.value <= found.interval[1] > found.interval[0]
    low, high = found.difference_interval
    assert low < found.difference < high


@every_metric
def test_agreement_on_every_row_leaves_some_doubt(name, task):
    table = table_for(task, 1)
    found = figures(name, task, (table, table))
    assert found.difference == 0
    assert (
        not BUILT_IN[name].interval
        or found.difference_interval[0] < 0 < found.difference_interval[1]
    )


@every_metric
@pytest.mark.parametrize("roles", [{}, {"group": "g"}], ids=["rows", "groups"])
def test_row_order_changes_nothing(name, task, roles):
    roles = {} if name in ("mase", "rmsse") else roles
    shuffled = [t.sample(fraction=1, shuffle=True, seed=i) for i, t in enumerate(pair(task))]
    assert_same(
        figures(name, task, pair(task), roles=roles), figures(name, task, shuffled, roles=roles)
    )


@pytest.mark.parametrize(("name", "task"), [case for case in EVERY if case[0] not in NO_WEIGHTS])
def test_scaling_the_weights_changes_nothing(name, task):
    scaled = [t.with_columns(pl.col("w") * 1000) for t in pair(task)]
    roles = {"weight": "w"}
    assert_same(
        figures(name, task, pair(task), roles=roles), figures(name, task, scaled, roles=roles)
    )


@pytest.mark.parametrize(("name", "task"), [c for c in EVERY if c[1] in ("binary", "multiclass")])
def test_the_spelling_of_classes_changes_nothing(name, task):
    words = ["F", "NA", "None", "x y"]
    spelt = [
        t.with_columns(pl.col("label", "prediction").replace_strict(dict(enumerate(words))))
        for t in pair(task)
    ]
    more = {"policy": {"positive": "NA"}}
    if task == "multiclass":
        more = {"roles": {"class_scores": {words[k]: f"p{k}" for k in reversed(range(CLASSES))}}}
    assert_same(figures(name, task, pair(task)), figures(name, task, spelt, **more))


@every_metric
def test_swapping_the_models_mirrors_the_difference(name, task):
    forward, backward = figures(name, task, pair(task)), figures(name, task, pair(task)[::-1])
    assert forward.difference == pytest.approx(-backward.difference)
    if forward.difference_interval:
        mirrored = [-end for end in reversed(backward.difference_interval)]
        width = mirrored[1] - mirrored[0]
        # An end may instead be cut off, where a gain would take a model past a perfect value.
        values = (forward.value, forward.baseline_value)
        cuts = [abs(bound - value) for bound in BUILT_IN[name].bounds for value in values]
        for ends in zip(forward.difference_interval, mirrored, strict=True):
            cut = any(abs(end) == pytest.approx(each) for end in ends for each in cuts)
            assert cut or ends[0] == pytest.approx(ends[1], abs=0.35 * width)


@every_metric
@pytest.mark.parametrize("roles", [{}, {"group": "g"}], ids=["rows", "groups"])
def test_a_slice_is_judged_as_its_rows_alone_would_be(name, task, roles):
    roles = {} if name in ("mase", "rmsse") else roles
    tables = [t.with_columns(part=pl.col("g") % 3) if task == "ranking" else t for t in pair(task)]
    sliced = figures(name, task, tables, roles=roles, per="part").details[1]
    alone = figures(name, task, [t.filter(part=1) for t in tables], roles=roles)
    assert_same(sliced, alone, ("rows", "value", "difference", "interval", "difference_interval"))
