import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from tests.helpers import frame, judged
from tests.metrics.cases import CLASSES, result_of, table_for


def on_labels(function, **options):
    return lambda t, w: function(t["label"], t["prediction"], sample_weight=w, **options)


def scores(t):
    return t["score"] if "score" in t else np.column_stack([t[f"p{k}"] for k in range(CLASSES)])


def on_scores(function, **options):
    return lambda t, w: function(t["label"], scores(t), sample_weight=w, **options)


def unweighted(function):
    return lambda t, w: function(t) if w is None else None


def on_curve(t, w, pick):
    fpr, tpr, _ = sk.roc_curve(t["label"], t["score"], sample_weight=w, drop_intermediate=False)
    precision, recall, _ = sk.precision_recall_curve(t["label"], t["score"], sample_weight=w)
    return pick(fpr, tpr, precision[:-1], recall[:-1])


def expected_calibration_error(t):
    outcome, predicted = calibration_curve(t["label"], t["score"], n_bins=10, strategy="uniform")
    sizes = np.bincount(np.searchsorted(np.linspace(0, 1, 11)[1:-1], t["score"]))
    return np.average(np.abs(outcome - predicted), weights=sizes[sizes > 0])


def macro_specificity(t, w):
    tables = sk.multilabel_confusion_matrix(t["label"], t["prediction"], sample_weight=w)
    return np.mean(tables[:, 0, 0] / tables[:, 0].sum(axis=1))


def mean_ndcg(t, **options):
    queries = [t["g"] == g for g in np.unique(t["g"])]
    return np.mean([sk.ndcg_score([t["label"][q]], [t["score"][q]], **options) for q in queries])


def points(t):
    return np.column_stack([t["x"], t["y"]])


def inertia(t):
    clusters = [points(t)[t["prediction"] == k] for k in np.unique(t["prediction"])]
    return sum(len(c) * c.var(axis=0).sum() for c in clusters)


RATES = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score}
ORACLES = [
    *(
        (task, name, {}, oracle)
        for task in ("binary", "multiclass")
        for name, oracle in {
            "accuracy": on_labels(sk.accuracy_score),
            "zero_one_loss": on_labels(sk.zero_one_loss),
            "expected_cost": on_labels(sk.zero_one_loss),
            "balanced_accuracy": on_labels(sk.balanced_accuracy_score),
            "mcc": on_labels(sk.matthews_corrcoef),
            "cohen_kappa": on_labels(sk.cohen_kappa_score),
            "quadratic_kappa": on_labels(sk.cohen_kappa_score, weights="quadratic"),
            "log_loss": on_scores(sk.log_loss),
            "brier": on_scores(sk.brier_score_loss),
            "hinge_loss": on_scores(sk.hinge_loss),
            "average_precision": on_scores(sk.average_precision_score),
            "roc_auc": on_scores(sk.roc_auc_score, multi_class="ovr"),
        }.items()
    ),
    *(("binary", name, {}, on_labels(function)) for name, function in RATES.items()),
    *(("multiclass", name, {}, on_labels(f, average="macro")) for name, f in RATES.items()),
    *(
        (task, name, {"average": average}, on_labels(function, average=average))
        for task in ("binary", "multiclass")
        for name, function in RATES.items()
        for average in ("macro", "micro", "weighted")
    ),
    ("binary", "sensitivity", {}, on_labels(sk.recall_score)),
    ("binary", "specificity", {}, on_labels(sk.recall_score, pos_label=0)),
    ("binary", "npv", {}, on_labels(sk.precision_score, pos_label=0)),
    ("binary", "false_negative_rate", {}, lambda t, w: 1 - on_labels(sk.recall_score)(t, w)),
    (
        "binary",
        "false_positive_rate",
        {},
        lambda t, w: 1 - on_labels(sk.recall_score, pos_label=0)(t, w),
    ),
    ("binary", "selection_rate", {}, lambda t, w: np.average(t["prediction"], weights=w)),
    ("binary", "fbeta", {}, on_labels(sk.fbeta_score, beta=2)),
    (
        "binary",
        "ks",
        {},
        unweighted(
            lambda t: stats.ks_2samp(*(t["score"][t["label"] == k] for k in (0, 1))).statistic
        ),
    ),
    ("binary", "calibration_error", {}, unweighted(expected_calibration_error)),
    (
        "binary",
        "logistic_loss",
        {},
        lambda t, w: sk.log_loss(t["label"], stats.logistic.cdf(t["score"]), sample_weight=w),
    ),
    (
        "binary",
        "squared_hinge_loss",
        {},
        lambda t, w: np.average((1 - (2 * t["label"] - 1) * t["score"]) ** 2, weights=w),
    ),
    (
        "binary",
        "recall_at_fpr",
        {},
        lambda t, w: on_curve(t, w, lambda f, tp, p, r: tp[f <= 0.2 + 1e-12].max()),
    ),
    (
        "binary",
        "recall_at_precision",
        {},
        lambda t, w: on_curve(t, w, lambda f, tp, p, r: r[p >= 0.7 - 1e-12].max(initial=0)),
    ),
    (
        "binary",
        "precision_at_recall",
        {},
        lambda t, w: on_curve(t, w, lambda f, tp, p, r: p[r >= 0.6 - 1e-12].max()),
    ),
    ("multiclass", "specificity", {}, macro_specificity),
    ("multiclass", "recall", {"class": 2}, on_labels(sk.recall_score, labels=[2], average="macro")),
    ("multiclass", "top_k_accuracy", {"k": 2}, on_scores(sk.top_k_accuracy_score, k=2)),
    (
        "multiclass",
        "roc_auc",
        {"average": "weighted"},
        on_scores(sk.roc_auc_score, multi_class="ovr", average="weighted"),
    ),
    (
        "multiclass",
        "roc_auc",
        {"multi_class": "ovo"},
        unweighted(lambda t: sk.roc_auc_score(t["label"], scores(t), multi_class="ovo")),
    ),
    ("regression", "mse", {}, on_labels(sk.mean_squared_error)),
    ("regression", "sse", {}, lambda t, w: len(t["id"]) * on_labels(sk.mean_squared_error)(t, w)),
    ("regression", "rmse", {}, on_labels(sk.root_mean_squared_error)),
    ("regression", "mae", {}, on_labels(sk.mean_absolute_error)),
    ("regression", "r2", {}, on_labels(sk.r2_score)),
    ("regression", "mape", {}, on_labels(sk.mean_absolute_percentage_error)),
    (
        "regression",
        "wape",
        {},
        lambda t, w: on_labels(sk.mean_absolute_error)(t, w) / np.average(t["label"], weights=w),
    ),
    ("regression", "bias", {}, lambda t, w: np.average(t["prediction"] - t["label"], weights=w)),
    (
        "regression",
        "median_absolute_error",
        {},
        lambda t, w: on_labels(sk.median_absolute_error)(t, w if w is None else np.round(w * 3)),
    ),
    ("regression", "max_error", {}, lambda t, w: sk.max_error(t["label"], t["prediction"])),
    ("regression", "pinball_loss", {"alpha": 0.9}, on_labels(sk.mean_pinball_loss, alpha=0.9)),
    ("ranking", "ndcg", {}, unweighted(mean_ndcg)),
    ("ranking", "ndcg", {"k": 3}, unweighted(lambda t: mean_ndcg(t, k=3))),
    ("clustering", "inertia", {}, unweighted(inertia)),
    (
        "clustering",
        "silhouette",
        {},
        unweighted(lambda t: sk.silhouette_score(points(t), t["prediction"])),
    ),
    (
        "clustering",
        "davies_bouldin",
        {},
        unweighted(lambda t: sk.davies_bouldin_score(points(t), t["prediction"])),
    ),
    (
        "clustering",
        "adjusted_rand",
        {},
        unweighted(lambda t: sk.adjusted_rand_score(t["label"], t["prediction"])),
    ),
    (
        "clustering",
        "normalized_mutual_info",
        {},
        unweighted(lambda t: sk.normalized_mutual_info_score(t["label"], t["prediction"])),
    ),
    ("per_example", "mean", {}, lambda t, w: np.average(t["score"], weights=w)),
]
# Earlier releases have no Brier score for many classes, and another weighted median.
ORACLE_SINCE = {("multiclass", "brier"): "1.7", ("regression", "median_absolute_error"): "1.8"}


@pytest.mark.parametrize(
    ("task", "name", "options", "oracle"), ORACLES, ids=lambda p: "" if callable(p) else str(p)
)
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6), rows=st.integers(80, 200))
def test_values_agree(task, name, options, oracle, seed, rows):
    pytest.importorskip("sklearn", ORACLE_SINCE.get((task, name)))
    table = table_for(task, seed, rows)
    arrays = {column.name: column.to_numpy() for column in table}
    for weight in (None, "w"):
        expected = oracle(arrays, arrays.get(weight))
        if expected is not None:
            roles = {"weight": weight} if weight else {}
            found = result_of(name, task, table, options=options, roles=roles, resamples=19)
            assert found.value == pytest.approx(expected, abs=1e-9, rel=0)


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 2)), min_size=1, max_size=6))
def test_tied_ranks_give_the_mean_over_their_orders(items):
    items = [(1, 1), *items[1:]]
    orders = [sorted(order, key=lambda item: -item[1]) for order in itertools.permutations(items)]
    hits = np.array([[relevant for relevant, _ in order] for order in orders])
    table = frame(
        label=[i[0] for i in items] * 2,
        score=[i[1] for i in items] * 2,
        q=[0] * len(items) + [1] * len(items),
    )
    expected = {
        "mrr": np.mean(1 / (hits.argmax(axis=1) + 1)),
        "recall_at_k": hits[:, :2].sum() / hits.sum(),
    }
    for name, options in (("mrr", {}), ("recall_at_k", {"k": 2})):
        if name == "recall_at_k" and len(items) <= 2:
            continue  # no item could be missed
        rule = {"metric": name, "options": options, "min": 0}
        assert judged(table, rule, "ranking", columns={"group": "q"}).value == pytest.approx(
            expected[name]
        )


def test_mase_scales_each_series_by_its_own_naive_error_in_time_order():
    train = frame(
        shop=["a", "b", "a", "b", "a", "b"],
        day=["2024-01-03", "2024-01-01", "2024-01-01", "2024-01-02", "2024-01-02", "2024-01-03"],
        label=[7, 10, 1, 30, 3, 20],
    )
    test = frame(shop=["b", "a"], day=["2024-01-04"] * 2, label=[20, 8], prediction=[50, 11])
    policy = {"columns": {"group": "shop", "time": "day"}, "datasets": {"train": train}}
    assert (
        judged(test, {"metric": "mase", "max": 2}, "regression", **policy).value
        == (30 / 15 + 3 / 3) / 2
    )
    seasonal = {"metric": "mase", "options": {"season": 2}, "max": 2}
    assert judged(test, seasonal, "regression", **policy).value == (30 / 10 + 3 / 6) / 2
    unseen = frame(shop=["c"], day=["2024-01-04"], label=[1], prediction=[1])
    assert judged(unseen, seasonal, "regression", **policy).status == "inconclusive"


def test_costs_and_huber_by_hand():
    table = frame(label=[1, 1, 0, 0], prediction=[0, 1, 1, 1])
    options = {"false_negative": 10, "false_positive": 2}
    assert judged(table, {"metric": "expected_cost", "options": options, "max": 9}).value == 3.5
    matrix = {"metric": "expected_cost", "options": {"costs": {"1": {"0": 6}}}, "max": 9}
    assert judged(table, matrix).value == 2
    errors = frame(label=[0, 0], prediction=[0.5, -3])
    assert (
        judged(errors, {"metric": "huber_loss", "max": 9}, "regression").value == (0.125 + 2.5) / 2
    )
