"""What each chart draws, read off its SVG by its own tick labels, against scikit-learn."""

import re
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from scipy.stats import ecdf, rankdata, studentized_range, ttest_rel
from sklearn import metrics
from sklearn.calibration import calibration_curve
from statsmodels.formula.api import ols
from statsmodels.stats.proportion import proportion_confint

from gatekeeper.report.formats import render
from gatekeeper.report.html.plot import Axis, Plot
from tests.reports.cases import illustrated, scored, selected
from tests.selection.builders import on_folds

F1 = {"task": "binary", "satisfice": [{"metric": "f1", "min": 0.1}]}
DRIFT = {"distribution": [{"check": "drift", "between": ["dev", "test"]}]}
UNITS = {"%": 0.01, "us": 1e-6, "ms": 1e-3, "s": 1, "": 1}
CLOSE = {"atol": 3e-4}


def find_points(path):
    return np.array(re.findall(r"(-?[\d.]+) (-?[\d.]+)", path), float).reshape(-1, 2)


def find_figure(page, title):
    figures = re.findall(r"<figure.*?</figure>", page, re.DOTALL)
    [found] = [each for each in figures if title in unescape(each.partition("</h3>")[0])]
    return found


class Chart:
    """The figure of a page whose title holds `title`."""

    def __init__(self, page, title, bend=np.asarray):
        found = find_figure(page, title)
        self.words = unescape(re.sub(r"<svg.*</svg>|<[^>]*>", " ", found))
        self.svg, self.bend = ElementTree.fromstring(re.search("<svg.*</svg>", found)[0]), bend
        self.names = sorted(
            (float(each.get("y")), each.text) for each in self.svg.findall("g[@class='name']/text")
        )[:-1]

    def to_values(self, pixels, side):
        axis = self.svg.find(f"g[@class='axis {'xy'[side]}']")
        if axis is None:
            return pixels
        guides = [find_points(each.get("d"))[0, side] for each in axis.iter("path")]
        labels = [re.fullmatch(r"(.*\d)(\D*)", each.text) for each in axis.iter("text")]
        ticks = [float(each[1].replace(",", "")) * UNITS[each[2]] for each in labels]
        return np.polyval(np.polyfit(guides, self.bend(ticks) if side == 0 else ticks, 1), pixels)

    def read(self, look):
        series = self.svg.find(f"g[@class='series {look}']")
        text = " ".join(n.get("d") or f"{n.get('cx')} {n.get('cy')}" for n in series)
        return [self.to_values(each, side) for side, each in enumerate(find_points(text).T)]

    def read_rows(self, look, stride=1):
        """Each dot, or with a stride of 2 the end of each bar, by the name that is nearest."""
        xs, ys = (each[stride - 1 :: stride] for each in self.read(look))
        nearest = [min(self.names, key=lambda name: abs(name[0] - 4 - y))[1] for y in ys]
        return dict(zip(nearest, xs, strict=True))


def draw(*arguments):
    verdict = illustrated(*arguments)
    assert verdict.errors == []
    return render(verdict, "html")


@pytest.mark.parametrize(("digits", "weighted"), [(1, False), (1, True), (9, False), (9, True)])
def test_curves_hold_between_thresholds_too(digits, weighted):
    table = scored(3000, w=np.random.default_rng(1).random(3000) if weighted else np.ones(3000))
    table = table.with_columns(pl.col("score").round(digits))
    label, score, weight = (table[name].to_numpy() for name in ("label", "score", "w"))
    page = draw(table, F1 | {"columns": {"weight": "w"} if weighted else {}})
    close = CLOSE if digits == 1 else {"atol": 0.015}
    cuts = np.arange(0.11, 0.89, 0.043)
    chart = Chart(page, "against the threshold")
    for look, metric in (("tone0", metrics.precision_score), ("tone1", metrics.recall_score)):
        expected = [metric(label, score >= cut, sample_weight=weight) for cut in cuts]
        np.testing.assert_allclose(np.interp(cuts, *chart.read(look)), expected, **close)
    for look, side in (("tone0", 1), ("tone1", 0)):
        rows = label == side
        expected = [np.average(score[rows] < cut, weights=weight[rows]) for cut in cuts]
        found = np.interp(cuts, *Chart(page, "KS chart").read(look))
        np.testing.assert_allclose(found, expected, **close)
    area = abs(np.trapezoid(*Chart(page, "ROC").read("candidate")[::-1]))
    assert area == pytest.approx(
        metrics.roc_auc_score(label, score, sample_weight=weight), abs=1e-3
    )
    if not weighted:
        found = Chart(page, "Calibration").read("candidate dotted")[::-1]
        np.testing.assert_allclose(found, calibration_curve(label, score, n_bins=10), **CLOSE)


def test_slices_and_each_class_s_change():
    rng, label = np.random.default_rng(0), np.arange(5000) % 25
    names = np.array([f"c{n}" for n in range(25)])
    guesses = [np.where(rng.random(5000) < 0.7, label, rng.integers(0, 25, 5000)) for _ in "ab"]
    new, old = (
        pl.DataFrame({"id": range(5000), "label": names[label], "prediction": names[each]})
        for each in guesses
    )
    policy = {"task": "multiclass", "optimize": {"metric": "accuracy"}}
    page = draw(new, policy | {"satisfice": [{"metric": "f1", "min": 0.99, "per": "class"}]}, old)
    for name, metric in (("recall", metrics.recall_score), ("precision", metrics.precision_score)):
        chart = Chart(page, f"change in {name}")
        change = np.subtract(*(metric(label, each, average=None) for each in guesses))
        found = chart.read_rows("tone0 thick", 2) | chart.read_rows("tone1 thick", 2)
        np.testing.assert_allclose([found.get(each, 0) for each in names], change, **CLOSE)
        assert chart.names[0][1] == names[change.argmin()]
    found = Chart(page, "f1_per_class").read_rows("fail dotted")
    expected = metrics.f1_score(label, guesses[0], average=None)
    assert len(found) == 20
    for name, value in found.items():
        assert value == pytest.approx(expected[int(re.search(r"\d+", name)[0])], abs=3e-4)


def test_the_marks_that_rules_judged_are_drawn():
    cost = np.random.default_rng(0).integers(1, 6, 400)
    table = pl.DataFrame({"score": np.linspace(0, 1, 400), "cost": cost})
    rule = {"metric": "mean", "options": {"column": "cost", "better": "lower"}, "max": 9}
    page = draw(table, {"task": "per_example", "satisfice": [rule]})
    assert "Distribution of score" not in page
    found = np.interp(range(1, 6), *Chart(page, "Distribution of cost").read("candidate filled"))
    np.testing.assert_allclose(found, np.bincount(cost)[1:] / 400, **CLOSE)


def test_residuals_are_drawn_by_band():
    prediction = np.linspace(0, 10, 2000)
    table = pl.DataFrame({"label": 3 * prediction, "prediction": prediction})
    page = draw(table, {"task": "regression", "satisfice": [{"metric": "mae", "max": 1}]})
    chart = Chart(page, "Residuals against")
    predicted, median = chart.read("candidate dotted")
    np.testing.assert_allclose(median, 2 * predicted, atol=0.02)
    bands = np.array_split(2 * prediction, len(median))
    expected = np.transpose([np.percentile(band, [10, 90]) for band in bands]).ravel()
    np.testing.assert_allclose(chart.read("candidate dashed")[1], expected, atol=0.02)


def test_drift_shows_gaps_long_tails_and_flags():
    rng = np.random.default_rng(0)
    dev, test = (
        pl.DataFrame(
            {
                "amount": rng.lognormal(shift, 3, 2000),
                "flag": np.arange(2000) < 200 + 800 * shift,
                "age": pl.Series(rng.normal(size=2000)).scatter(range(1 + 599 * shift), None),
            }
        )
        for shift in (0, 1)
    )
    page = draw(None, DRIFT | {"datasets": {"dev": dev, "test": test}})
    found = {name: Chart(page, f"{name}, in").read_rows("tone1 thick", 2) for name in dev.columns}
    assert found["age"]["(missing)"] == pytest.approx(0.3, abs=3e-4)
    assert found["flag"] == pytest.approx({"0 (false)": 0.5, "1 (true)": 0.5}, abs=3e-4)
    ends = [float(name.split()[-1].replace(",", "")) for name in found["amount"]][:-1]
    shares = list(found["amount"].values())
    expected = ecdf(test["amount"].to_numpy()).cdf.evaluate(ends)
    np.testing.assert_allclose(np.cumsum(shares)[:-1], expected, atol=2e-3)
    assert max(shares) < 0.35


def test_latency_names_its_rule_and_draws_its_limit(tmp_path):
    (tmp_path / "serve.py").write_text("def load():\n    return lambda X: X[:, 0]\n")
    model = {"python": f"{tmp_path / 'serve.py'}:load", "features": ["score"]}
    rule = {"id": "quick", "metric": "latency_p50", "max": "900ms"}
    policy = {"task": "binary", "satisfice": [rule], "probes": {"runs": 50}}
    verdict = illustrated({"name": "m", "predictions": scored(), "model": model}, policy)
    chart = Chart(render(verdict, "html"), "Latency on test, for quick", bend=np.log10)
    logs, shares = chart.read("candidate")
    assert 10 ** np.interp(0.5, shares, logs) == pytest.approx(verdict.rules[0].value, rel=0.1)
    assert "limit of quick: 900" in chart.words
    np.testing.assert_allclose(10 ** chart.read("tone4")[0], 0.9, rtol=0.01)


def test_the_parameter_that_mattered_leads():
    rng = np.random.default_rng(0)
    grid = pl.DataFrame({"seed": np.arange(24) % 4, "depth": np.arange(24) // 8})
    folds = [rng.normal(0.7 + depth / 30, 0.03, 5) for depth in grid["depth"]]
    rivals = [on_folds(f"m{at}", folds[at], params=p) for at, p in enumerate(grid.to_dicts())]
    goal = {"metric": "accuracy", "split": "folds", "min": 0}
    page = render(selected(rivals, {"optimize": goal}), "html")
    table = grid.with_columns(y=np.mean(folds, axis=1)).to_pandas()
    expected = {n: max(ols(f"y ~ C({n})", table).fit().rsquared_adj, 0) for n in grid.columns}
    chart = Chart(page, "Which parameter mattered")
    assert chart.read_rows("tone0 thick", 2) == pytest.approx(expected, abs=3e-4)
    assert "depth explains the most" in chart.words
    means = Chart(page, "accuracy by depth").read("leader")[0][::2]
    np.testing.assert_allclose(means[::-1], table.groupby("depth")["y"].mean(), **CLOSE)


def test_a_rule_s_interval_and_limits_and_the_confusion_matrix():
    new, old = scored(2000), scored(2000, 1.5, 1)
    policy = {"task": "binary", "optimize": {"metric": "log_loss", "min_improvement": 0.01}}
    verdict = illustrated(new, policy | {"satisfice": [{"metric": "accuracy", "min": 0.6}]}, old)
    page, label = render(verdict, "html"), new["label"].to_numpy()
    chart, scores = Chart(page, "accuracy"), [each["score"].to_numpy() for each in (new, old)]
    right = [metrics.accuracy_score(label, each >= 0.5) for each in scores]
    found = [chart.read(look)[0][0] for look in ("pass dotted", "baseline dotted", "limit")]
    np.testing.assert_allclose(found, [*right, 0.6], **CLOSE)
    wilson = proportion_confint(right[0] * 2000, 2000, method="wilson")
    np.testing.assert_allclose(chart.read("pass bar")[0], wilson, atol=1e-3)
    chart = Chart(page, "optimize log_loss")
    paired = ttest_rel(*(-np.log(np.where(label, each, 1 - each)) for each in scores))
    np.testing.assert_allclose(chart.read("pass bar")[0], paired.confidence_interval(), atol=1e-3)
    change = np.subtract(*(metrics.log_loss(label, each) for each in scores))
    found = [chart.read(look)[0][0] for look in ("pass dotted", "limit")]
    np.testing.assert_allclose(found, [change, -0.01], **CLOSE)
    for model, score in zip(("candidate", "baseline"), scores, strict=True):
        cells = re.findall(r">([\d,]+)<small>", find_figure(page, f"matrix of the {model}"))
        expected = metrics.confusion_matrix(label, score >= 0.5).ravel()
        assert cells == [f"{count:,}" for count in expected]


def test_each_class_s_curve_and_recall_without_a_baseline():
    rng, label = np.random.default_rng(0), np.arange(600) % 3
    scores = softmax(np.eye(3)[label] * [1, 2, 3] + rng.normal(size=(600, 3)), axis=1)
    table = pl.DataFrame(scores, list("abc")).with_columns(label=np.array(list("abc"))[label])
    policy = {"task": "multiclass", "columns": {"class_scores": list("abc")}}
    page = draw(table, policy | {"satisfice": [{"metric": "accuracy", "min": 0}]})
    recalls = dict(
        zip("abc", metrics.recall_score(label, scores.argmax(1), average=None), strict=True)
    )
    found = Chart(page, "Each class's recall").read_rows("candidate dotted")
    assert found == pytest.approx(recalls, abs=3e-4)
    legend = re.findall(r'<i class="(tone\d)"></i>(\w)', find_figure(page, "ROC"))
    assert len(legend) == 3
    for look, name in legend:
        area = abs(np.trapezoid(*Chart(page, "ROC").read(look)[::-1]))
        expected = metrics.roc_auc_score(table["label"] == name, table[name])
        assert area == pytest.approx(expected, abs=1e-3)
    right = scores.argmax(1) == label
    found = Chart(page, "Calibration").read("candidate dotted")[::-1]
    np.testing.assert_allclose(found, calibration_curve(right, scores.max(1), n_bins=10), **CLOSE)


def test_generalization_and_the_learning_curve():
    tables = {"dev": scored(skill=3), "test": scored(skill=1, seed=1)}
    steps = np.arange(30)
    history = {"step": steps, "dev_loss": (steps - 18) ** 2 / 400, "train_loss": 0.8**steps}
    policy = {
        "task": "binary",
        "generalization": {"metric": "f1", "splits": ["dev", "test"], "max_drop": 0.02},
        "learning_curve": {"metric": "loss", "max_drop": 0.1},
    }
    page = draw({"name": "m", "predictions": tables, "history": pl.DataFrame(history)}, policy)
    f1 = {name: metrics.f1_score(t["label"], t["score"] >= 0.5) for name, t in tables.items()}
    chart = Chart(page, "f1 from dev to test")
    found = chart.read_rows("plain dotted") | chart.read_rows("fail dotted")
    assert found == pytest.approx(f1, abs=3e-4)
    np.testing.assert_allclose(chart.read("limit")[0], f1["dev"] - 0.02, **CLOSE)
    chart = Chart(page, "loss during training")
    for look, column in (("tone0", "dev_loss"), ("tone1 dashed", "train_loss")):
        np.testing.assert_allclose(chart.read(look), [steps, history[column]], atol=2e-3)
    np.testing.assert_allclose(chart.read("limit")[0], 18, atol=2e-3)


def test_drifted_numbers_and_categories():
    rng = np.random.default_rng(0)
    tables = {
        split: pl.DataFrame({"x": rng.normal(at, size=900), "c": rng.choice([*"ab"], 900, p=p)})
        for at, (split, p) in enumerate({"dev": [0.5, 0.5], "test": [0.9, 0.1]}.items())
    }
    page = draw(None, DRIFT | {"datasets": tables})
    for side, (look, table) in enumerate(
        zip(("tone0", "tone1 dashed"), tables.values(), strict=True)
    ):
        xs, heights = Chart(page, "x, in").read(f"{look} filled")
        counts, _ = np.histogram(table["x"], [-np.inf, *xs[3:-1:2], np.inf])
        np.testing.assert_allclose(heights[1:-1:2], counts / 900, atol=2e-3)
        shares = dict(table["c"].value_counts(normalize=True).rows())
        found = Chart(page, "c, in").read_rows(f"tone{side} thick", 2)
        assert found == pytest.approx(shares, abs=3e-4)


@pytest.mark.parametrize(("metric", "sign"), [("accuracy", 1), ("log_loss", -1)])
def test_the_leader_s_lead_and_the_mean_ranks(metric, sign):
    folds = 0.5 + sign * np.random.default_rng(0).normal([[0.1], [0.1], [0.06], [0]], 0.02, (4, 8))
    folds[1] = folds[0]
    rivals = [on_folds(name, each, metric) for name, each in zip("abcd", folds, strict=True)]
    goal = {"metric": metric, "split": "folds", "min": 0}
    page = render(selected(rivals, {"optimize": goal}), "html")
    chart = Chart(page, "leader's lead")
    leads = sign * (folds[0] - folds).mean(axis=1)
    expected = {"b (tied)": 0, "c": leads[2], "d": leads[3]}
    assert chart.read_rows("eligible dotted") == pytest.approx(expected, abs=3e-4)
    middles = chart.read("eligible bar")[0].reshape(-1, 2).mean(axis=1)
    np.testing.assert_allclose(sorted(middles), leads[2:], **CLOSE)
    chart = Chart(page, "Critical difference")
    ranks = dict(zip("abcd", rankdata(-sign * folds, axis=0).mean(axis=1), strict=True))
    found = chart.read_rows("leader dotted") | chart.read_rows("eligible dotted")
    assert found == pytest.approx(ranks, abs=1e-3)
    critical = studentized_range.ppf(0.95, 4, np.inf) * np.sqrt(4 * 5 / (12 * 8))
    assert np.ptp(chart.read("leader bar")[0]) == pytest.approx(critical, abs=1e-3)


def draw_names(names):
    plot = Plot(Axis("$a$"), Axis(names=names))
    plot.dots([(y, y) for y in range(len(names))], "pass")
    return plot.figure("").svg


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("length", [0, 100, 3000])
def test_names_stay_text_and_stay_apart(length):
    names = [f"{'東' * length}{each}{'$x^$' * length}" for each in ("a", "b", r"$\frac$")]
    texts = [each.text for each in ElementTree.fromstring(draw_names(names)).iter("text")]
    assert "$a$" in texts
    assert (set(names) <= set(texts)) if length == 0 else ("[3]" in "".join(texts))


def test_neither_threads_nor_the_user_s_settings_change_a_chart():
    plain = draw_names(["a", "b"])
    assert "style" not in plain
    with (
        matplotlib.rc_context({"text.usetex": True, "font.size": 30}),
        ThreadPoolExecutor() as pool,
    ):
        assert set(pool.map(draw_names, [["a", "b"]] * 4)) == {plain}
        assert matplotlib.rcParams["font.size"] == 30
