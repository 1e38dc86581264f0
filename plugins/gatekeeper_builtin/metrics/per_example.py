"""Marks that were given to each example, as by an evaluation of a language model."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from annotated_types import Ge, Interval

from gatekeeper.api import (
    Column,
    Floats,
    Influence,
    Ints,
    Mark,
    Mean,
    Means,
    Metric,
    ModelColumn,
    Quantile,
    Unfit,
)
from gatekeeper_builtin.metrics.judges import correct_judge
from gatekeeper_builtin.metrics.marks import Bounds, average_marks

_STANDARD_ERRORS = 4
"""About how far an interval must reach on few, skewed rows. It was set by simulation."""


def mean(
    y_score: Floats,
    size: Floats | None = None,
    weight: Floats | None = None,
    *,
    bounds: Bounds | None = None,
    human: Annotated[Floats, Column("model", gaps=True)] | None = None,
) -> Mean | Influence:
    """The mean of the score column, or of the option `column`. True is 1 and false is 0.

    `human` names a column with true marks on some rows, which correct a judge's marks on all.
    """
    if human is not None:
        return correct_judge(y_score, human, weight, bounds)
    return replace(average_marks(y_score, bounds), share=size)


def total(y_score: Floats, *, bounds: Bounds | None = None) -> Mean:
    """The sum of the column, such as the cost of answering every question once."""
    return replace(average_marks(y_score, bounds), total=True)


def quantile(
    y_score: Floats,
    attempts: Floats | None = None,
    *,
    level: Annotated[float, Interval(gt=0, lt=1)],
    bounds: Bounds | None = None,
) -> Quantile:
    """The value that the share `level` of the column is below. `bounds` is for `missing: worst`."""
    return Quantile(y_score if attempts is None or attempts.shape[1] == 1 else attempts, level)


def ratio(y_score: Floats, *, denominator: ModelColumn, bounds: Bounds | None = None) -> Means:
    """The sum of the column over the sum of the column `denominator`, such as cost per success."""
    return Means([y_score, denominator], np.divide)


def perplexity(
    y_score: Floats,
    weight: Floats,
    size: Floats | None = None,
    *,
    tokens: ModelColumn | None = None,
) -> Influence:
    """exp(-sum of the column / sum of the column `tokens`), where it holds log-likelihoods.

    Without `tokens`, each row counts as one, or as the words or bytes that its tool counted.
    """
    if size is not None and tokens is not None:
        raise Unfit("the tool has already counted these marks' words or bytes. Remove 'tokens'.")
    if tokens is not None and tokens.min() < 0:
        raise Unfit("the column 'tokens' has a negative count. Check the rule's options.")
    loss = -y_score if size is None else -y_score * size
    counts = next(each for each in (tokens, size, np.ones(len(loss))) if each is not None)
    entropy = weight @ loss / (weight @ counts)
    influence = weight * (loss - entropy * counts) / (weight @ counts)
    # An interval is even about the entropy, so about its exponential it reaches further up.
    value, width = np.exp(entropy), _STANDARD_ERRORS * np.sqrt(influence @ influence)
    return Influence(value, value * influence, bias=-value * (np.expm1(width) - width))


def pass_at_k(
    y_score: Floats,
    attempts: Floats | None = None,
    group: Ints | None = None,
    *,
    k: Annotated[int, Ge(1)],
) -> Mean:
    """The chance that one of `k` attempts at a question gets full marks (Chen et al., 2021).

    The attempts are a tool's epochs or repeats, or else the rows of a group.
    """
    if attempts is not None:
        tried, right = (~np.isnan(attempts)).sum(axis=1), (attempts >= 1).sum(axis=1)
    elif group is not None:
        tried, right = np.bincount(group)[group], np.bincount(group, y_score >= 1)[group]
    else:
        tried, right = np.ones(len(y_score)), y_score >= 1
    if tried.min() < k:
        raise Unfit(
            f"k is {k}, so each question needs {k} attempts, but one has only {int(tried.min())}. "
            "Lower k, or run more attempts. Where each attempt is a row, name the question's "
            "column with `columns: {group: NAME}`."
        )
    all_wrong = np.ones(len(tried))
    for drawn in range(k):
        all_wrong *= np.maximum(tried - right - drawn, 0) / (tried - drawn)
    share = 1 / tried if attempts is None and group is not None else None
    return Mean(1 - all_wrong, share=share, bounds=(0, 1), marks=True)


_metric = partial(Metric, better=None, tasks=("per_example",), undefined="no row has any weight")

METRICS = [
    _metric("mean", mean, better="higher", averages_column=True),
    _metric("sum", total),
    _metric("quantile", quantile),
    _metric("ratio", ratio, undefined="its denominator adds up to 0"),
    _metric(
        "perplexity",
        perplexity,
        better="lower",
        bounds=(1, np.inf),
        expects=Mark("higher", (-np.inf, 0)),
        undefined="there are no tokens, or it is too large to hold",
    ),
    _metric(
        "pass_at_k",
        pass_at_k,
        better="higher",
        bounds=(0, 1),
        unit="ratio",
        expects=Mark("higher", (0, 1)),
    ),
]
